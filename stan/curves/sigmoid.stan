// The logistic step in x itself, which may be a log dose: from bottom to top, halfway at mid, over about 4 widths.
real curve(data real x, real bottom, real top, real mid, real width) {
  return bottom * inv_logit((mid - x) / width) + top * inv_logit((x - mid) / width);
}
