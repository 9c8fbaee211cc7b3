// Puts the report's figures on the page, and keeps them right for its width and for print.
(async () => {
  const figures = JSON.parse(document.getElementById("plots").textContent);
  const boxes = [...document.querySelectorAll("figure")];
  const figureOf = (box) => figures[box.dataset.figure];
  const views = new Map();
  const room = () => document.querySelector("main").clientWidth;
  let drawnFor = 0;

  async function drawAll() {
    if (room() === drawnFor) return; // a phone also resizes when its address bar slides away
    drawnFor = room();
    for (const box of boxes) {
      const panels = box.querySelector(".panels");
      Figures.erase(views.get(box) ?? []);
      panels.replaceChildren();
      views.set(box, await Figures.draw(figureOf(box), panels, drawnFor));
    }
    document.body.dataset.drawn = drawnFor;
  }

  boxes.forEach((box, index) => {
    box.querySelector("button").onclick = async () => {
      const {text} = await Figures.toSvg(figureOf(box));
      const link = document.createElement("a");
      link.href = URL.createObjectURL(new Blob([text], {type: "image/svg+xml"}));
      link.download = `figure-${index + 1}.svg`;
      link.click();
    };
  });

  // Print cannot wait for Bokeh to lay a plot out again, so it gets SVG, which scales to the paper.
  let folded = [];
  addEventListener("beforeprint", () => {
    folded.push(...document.querySelectorAll("details:not([open])"));
    for (const fold of folded) fold.open = true;
    for (const [box, drawn] of views) {
      const pictures = drawn.map(Figures.panelSvg);
      for (const svg of pictures) svg.style.setProperty("--width", svg.getAttribute("width"));
      box.querySelector(".printed").replaceChildren(...pictures);
    }
  });
  addEventListener("afterprint", () => {
    for (const fold of folded.splice(0)) fold.open = false;
    for (const box of boxes) box.querySelector(".printed").replaceChildren();
  });

  let drawing = drawAll();
  let pause;
  addEventListener("resize", () => {
    clearTimeout(pause);
    pause = setTimeout(() => { drawing = drawing.then(drawAll); }, 300);
  });
})();
