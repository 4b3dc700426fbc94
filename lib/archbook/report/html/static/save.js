// Saves a figure as the reader has set it: one picture with its legend and titles, dark on white, or its rows.
window.archbookSave = (() => {
  const FONT = "Arial, Helvetica, sans-serif";
  const PADDING = 16;
  const LINE = 20;
  const PNG_SCALE = 2;

  function create(tag, attributes) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }

  function textWidth(text, weight = "normal") {
    const context = document.createElement("canvas").getContext("2d");
    context.font = `${weight} 13px ${FONT}`;
    return context.measureText(text).width;
  }

  function wrap(text, width) {
    const lines = [];
    for (const word of text.split(/\s+/).filter(Boolean)) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && textWidth(longer, "bold") <= width) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    return lines;
  }

  function setting(label) {
    const input = label.querySelector("[data-signal]");
    const value = input.selectedOptions?.[0].text ?? input.getAttribute("aria-valuetext") ?? input.checked;
    return `${label.firstElementChild.textContent}: ${value}`;
  }

  // A figure that is quoted from another page links to it.
  function pageTitle(figure) {
    const heading = figure.querySelector("figcaption > a:not(.ab-number)") ?? document.querySelector("h1");
    const parts = [...(heading?.childNodes ?? [])].filter((part) => !part.matches?.(".headerlink"));
    return parts.map((part) => part.textContent).join("");
  }

  function fileName(figure, extension) {
    const slug = (text) => `${text.toLowerCase()} `.replace(/[^\p{L}\p{N}.]+/gu, "-").match(/^.{0,50}-|^.{0,50}/u)[0];
    const series = figure.querySelector('.ab-legend [aria-pressed="true"]')?.textContent ?? "";
    const settings = [...figure.querySelectorAll(".ab-controls label")].map(setting);
    const name = [pageTitle(figure), figure.dataset.name, ...settings, series].map(slug).join("-");
    return `${name.replace(/-+/g, "-").replace(/^[-.]+|[-.]+$/g, "")}.${extension}`;
  }

  function compose(figure) {
    const picture = create("svg", { "font-family": FONT, "font-size": 13, color: "#1c1f23" });
    const panels = figure.querySelector(".ab-panels");
    const frame = panels.getBoundingClientRect();
    let width = frame.width;
    const write = (textContent, x, y, weight = "normal") => {
      const text = create("text", { x, y, fill: "currentColor", "font-weight": weight });
      picture.append(Object.assign(text, { textContent }));
    };
    const copy = (svg, x, y) => {
      const group = create("g", { transform: `translate(${x} ${y})` });
      group.append(svg.cloneNode(true));
      picture.append(group);
    };

    const keys = [
      ...[...figure.querySelectorAll(".ab-legend button")].map((key) => [key.textContent, key.firstChild]),
      ...[...figure.querySelectorAll(".ab-controls label")].map((label) => [setting(label), null]),
    ];
    const subject = figure.querySelector(".ab-number").nextSibling.data.split(/(?<=\.)\s+(?=\p{Lu})/u)[0];
    const titles = [
      ...wrap(pageTitle(figure), width).map((line) => [line, "bold"]),
      ...wrap(subject, width).map((line) => [line, "normal"]),
    ];
    titles.forEach(([line, weight], index) => write(line, 0, 14 + LINE * index, weight));
    let [x, y] = [0, LINE * titles.length + 8];
    for (const [text, swatch] of keys) {
      const indent = swatch ? 36 : 0;
      const needed = indent + textWidth(text);
      if (x && x + needed > frame.width) [x, y] = [0, y + LINE];
      if (swatch) copy(swatch, x, y + 2);
      write(text, x + indent, y + 14);
      width = Math.max(width, needed);
      x += needed + 18;
    }
    const top = keys.length ? y + LINE + 8 : y;

    for (const panel of panels.children) {
      const box = panel.getBoundingClientRect();
      const chart = panel.querySelector(".ab-chart svg");
      wrap(panel.querySelector(".ab-title")?.textContent ?? "", box.width).forEach((line, index) =>
        write(line, box.left - frame.left, top + box.top - frame.top + 13 + 17 * index, "bold"),
      );
      copy(chart, box.left - frame.left, top + chart.getBoundingClientRect().top - frame.top);
    }

    const marginNote = figure.querySelector(".ab-margin-note")?.textContent ?? "";
    const notes = [...wrap(marginNote, width), ...wrap(figure.dataset.evidence, width)];
    notes.forEach((line, index) => write(line, 0, top + frame.height + LINE * (index + 1), "bold"));
    const height = top + frame.height + LINE * notes.length;
    const size = { width: Math.ceil(width + 2 * PADDING), height: Math.ceil(height + 2 * PADDING) };
    picture.prepend(
      Object.assign(create("desc", {}), { textContent: panels.getAttribute("aria-label") }),
      create("rect", { x: -PADDING, y: -PADDING, ...size, fill: "#fff" }),
    );
    picture.setAttribute("width", size.width);
    picture.setAttribute("height", size.height);
    picture.setAttribute("viewBox", `${-PADDING} ${-PADDING} ${size.width} ${size.height}`);
    return new XMLSerializer().serializeToString(picture);
  }

  async function rasterise(svg) {
    const image = new Image();
    image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}`;
    await image.decode();
    const canvas = document.createElement("canvas");
    canvas.width = PNG_SCALE * image.width;
    canvas.height = PNG_SCALE * image.height;
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve, "image/png"));
  }

  // See move_csv_out in figures.py.
  async function csvOf({ href }) {
    if (href.startsWith("data:")) return (await fetch(href)).text();
    const script = Object.assign(document.createElement("script"), { src: `${href}.js` });
    await new Promise((onload, onerror) => document.head.append(Object.assign(script, { onload, onerror })));
    script.remove();
    return script.csv;
  }

  // Whole rows are kept as they were written, so text stays guarded from spreadsheets. A blank suits any value.
  function keepRows(csv, wanted) {
    const [header, ...rows] = csv.match(/(?:"[^"]*"|[^"\n])*\n/g);
    const written = (row) => [...row.matchAll(/((?:"[^"]*")+|[^,\n]*)[,\n]/g)].map(([, cell]) => cell);
    const cellsOf = (row) => written(row).map((cell) => cell.replace(/^"|"$/g, "").replaceAll('""', '"'));
    const columns = cellsOf(header);
    const suits = (cell, value) =>
      !cell || (typeof value === "string" ? cell === value || cell === `'${value}` : isClose(cell, value));
    const isClose = (cell, value) => cell.toLowerCase() === `${value}` || Math.abs(cell - value) <= 1e-9 * Math.abs(value);
    const isShown = (cells) => wanted.every(([column, value]) => suits(cells[columns.indexOf(column)], value));
    const [first = "", ...rest] = rows.filter((row) => isShown(cellsOf(row)));
    const units = columns.at(-1) === "axes" ? written(rows[0]).at(-1) : ""; // see specs.py
    return header + first.replace(/,\n$/, () => `,${units}\n`) + rest.join("");
  }

  async function fileOf(figure, control, format, wanted) {
    if (format === "png") return rasterise(compose(figure));
    if (format === "svg") return new Blob([compose(figure)], { type: "image/svg+xml" });
    return new Blob([keepRows(await csvOf(control), wanted)], { type: "text/csv" });
  }

  // `wanted` has pairs of a column of the CSV and the value that is shown.
  return async (figure, event, wanted) => {
    const control = event.currentTarget;
    const format = control.dataset.save ?? "csv";
    event.preventDefault();
    const link = document.createElement("a");
    link.download = fileName(figure, format);
    link.href = URL.createObjectURL(await fileOf(figure, control, format, wanted));
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };
})();
