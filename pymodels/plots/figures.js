// Draws figures to fit the room that they have, and turns each into one SVG. The report and plots.save both use it.
// A figure is {doc, places}: a Bokeh document whose roots are its panels, and the row and column of each.
window.Figures = (() => {
  const FONT = "helvetica"; // Bokeh's
  const LINE_HEIGHT = 17; // for each line of a row's label, which leaves a gap between rows
  const NUMBERS_WIDTH = 50; // allowed for the labels of a numeric axis
  const LABELS_SHARE = 0.46; // of a narrow screen, that the names of rows may take
  const SAMPLE_WIDTH = 40; // that an entry of a key needs beside its words
  const TICK_WIDTH = 75; // for a number of six digits, with room to spare since Bokeh may draw more ticks than asked
  const GAP = 8; // between the panels of a saved figure
  const ruler = document.createElement("canvas").getContext("2d");

  function widthOf(text, font) {
    ruler.font = `${font} ${FONT}`;
    return Math.max(...text.split("\n").map((line) => ruler.measureText(line).width));
  }

  // Breaks between words, and within a word only if that is wider than a whole line.
  function wrap(text, font, room) {
    const lines = [""];
    for (const word of text.split(/\s+/)) {
      const longer = `${lines.at(-1)} ${word}`.trimStart();
      if (widthOf(longer, font) <= room) {
        lines[lines.length - 1] = longer;
        continue;
      }
      if (lines.at(-1)) lines.push("");
      for (const letter of word) {
        if (widthOf(lines.at(-1) + letter, font) > room) lines.push("");
        lines[lines.length - 1] += letter;
      }
    }
    return lines.join("\n");
  }

  const lineCount = (text) => (text ? text.split("\n").length : 0);
  const ofType = (models, type) => models.filter((model) => model.type.endsWith(type));

  // Narrows a plot to `room` pixels if need be, and wraps its words by their measured widths.
  function fit(plot, room) {
    const [side] = ofType(plot.left, "Axis");
    if (!side || !plot.frame_width || !plot.frame_height) return; // a user's own plot keeps its size
    const overrides = () => {
      const found = side.major_label_overrides; // an object if its keys are words
      return found instanceof Map ? [...found] : Object.entries(found);
    };
    const names = () => overrides().map(([, name]) => name);
    const margin = () =>
      (names().length ? Math.max(...names().map((name) => widthOf(name, "11px"))) : NUMBERS_WIDTH) +
      18 * lineCount(side.axis_label) + 22;
    const headings = plot.center.filter((model) => model.type === "Label" && model.x_units === "screen");
    const isNarrow = margin() + plot.frame_width + plot.min_border_right > room;
    if (isNarrow) {
      const wrapped = overrides().map(([at, name]) => [at, wrap(name, "11px", LABELS_SHARE * room)]);
      side.major_label_overrides = new Map(wrapped);
    }
    if (side.type === "CategoricalAxis") {
      const code = "return names.get(tick) ?? tick"; // such an axis ignores its overrides
      side.formatter = new Bokeh.Models.CustomJSTickFormatter({args: {names: new Map(overrides())}, code});
    }
    const frame = Math.min(plot.frame_width, room - margin() - plot.min_border_right);
    for (const heading of headings) heading.text = wrap(heading.text, "bold 11px", frame - 8);
    if (names().length) {
      const lines = Math.max(...[...names(), ...headings.map((heading) => heading.text)].map(lineCount));
      const named = names().filter(Boolean).length + headings.length;
      plot.frame_height = Math.max(plot.frame_height, named * LINE_HEIGHT * lines);
    }
    if (plot.title?.text) plot.title.text = wrap(plot.title.text, "bold 13px", frame);
    if (side.axis_label) side.axis_label = wrap(side.axis_label, "13px", plot.frame_height);
    for (const axis of ofType(plot.below, "Axis")) {
      if (axis.axis_label) axis.axis_label = wrap(axis.axis_label, "13px", frame);
      if (axis.ticker.type === "BasicTicker") axis.ticker.desired_num_ticks = Math.max(2, Math.min(5, Math.floor(frame / TICK_WIDTH)));
    }
    const isFixed = (key) => key.items.every((item) => item.label?.value); // a user's may read a column
    for (const key of ofType(plot.below, "Legend").filter(isFixed)) {
      const widest = SAMPLE_WIDTH + Math.max(...key.items.map((item) => widthOf(item.label.value, "11px")));
      key.ncols = Math.max(1, Math.min(key.items.length, Math.floor(frame / widest)));
      // An entry has room for one line, so a long one goes on in entries that have no sample.
      key.items = key.items.flatMap((item) =>
        wrap(item.label.value, "11px", frame - SAMPLE_WIDTH).split("\n").map((value, line) =>
          new Bokeh.Models.LegendItem({label: {value}, renderers: line ? [] : item.renderers})));
    }
    if (isNarrow) plot.setv({width: room, frame_width: null, toolbar_location: null});
  }

  // Gives the view of each panel, once all are painted.
  async function draw(figure, box, room, backend = "canvas") {
    const doc = Bokeh.require("document").Document.from_json(figure.doc);
    const plots = doc.roots().filter((root) => root instanceof Bokeh.Models.Plot);
    const holders = plots.map((plot) => {
      fit(plot, room);
      plot.output_backend = backend;
      return box.appendChild(document.createElement("div"));
    });
    const manager = await Bokeh.embed.add_document_standalone(doc, box, holders);
    const views = plots.map((plot) => manager.get_one(plot));
    await Promise.all(views.map((view) => view.ready));
    return views;
  }

  function erase(views) {
    for (const view of views) view.model.document?.clear();
  }

  function panelSvg(view) {
    const text = view.export("svg", false).ctx.get_serialized_svg(true);
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    // Bokeh doubles each text with an invisible outline, which would be in the way of anyone who edits it.
    for (const outline of svg.querySelectorAll('text[fill="none"][stroke-opacity="0"]')) outline.remove();
    svg.setAttribute("viewBox", `0 0 ${view.bbox.width} ${view.bbox.height}`);
    return svg;
  }

  // The whole figure at its full size, whatever the screen: its panels in their rows and columns, frames in line.
  async function toSvg(figure) {
    const box = document.body.appendChild(document.createElement("div"));
    box.style.cssText = "position: fixed; top: 0; left: -20000px; width: 10000px";
    const views = await draw(figure, box, Infinity, "svg");
    const starts = (axis, edge, size) => {
      const frames = [];
      let end = 0;
      for (let line = 0; line <= Math.max(...figure.places.map((place) => place[axis])); line++) {
        const members = views.filter((_, index) => figure.places[index][axis] === line);
        frames.push(end + Math.max(0, ...members.map((view) => view.frame.bbox[edge])));
        end = frames[line] + Math.max(0, ...members.map((view) => view.bbox[size] - view.frame.bbox[edge])) + GAP;
      }
      return [frames, Math.ceil(end - GAP)];
    };
    const [[tops, height], [lefts, width]] = [starts(0, "top", "height"), starts(1, "left", "width")];
    const add = (parent, name, attributes) => {
      const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", name));
      for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
      return element;
    };
    const whole = add(document.createDocumentFragment(), "svg", {width, height, viewBox: `0 0 ${width} ${height}`});
    add(whole, "rect", {width, height, fill: "white"});
    views.forEach((view, index) => {
      const [row, column] = figure.places[index];
      const shift = `translate(${lefts[column] - view.frame.bbox.left} ${tops[row] - view.frame.bbox.top})`;
      add(whole, "g", {transform: shift}).append(...panelSvg(view).childNodes);
    });
    erase(views);
    box.remove();
    return {text: new XMLSerializer().serializeToString(whole), width, height};
  }

  return {draw, erase, panelSvg, toSvg};
})();
