real spread() {
  return 1.5;
}
