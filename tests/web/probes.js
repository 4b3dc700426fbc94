// Measurements of a page as laid out. Each returns what it found wrong, or plain figures.
{
  all(selector, within = document) {
    return [...within.querySelectorAll(selector)];
  },

  labels(chart) {
    return this.all("text", chart).filter(
      (text) => text.textContent.trim() && text.checkVisibility({ opacityProperty: true }),
    );
  },

  visibleMarksPerPanel() {
    return this.all(".ab-chart").map((chart) => {
      const frame = chart.getBoundingClientRect();
      return this.all(".role-mark > :is(path, line)", chart).filter((mark) => {
        const box = mark.getBoundingClientRect();
        const inFrame = box.right >= frame.left && box.left <= frame.right && box.bottom >= frame.top && box.top <= frame.bottom;
        return inFrame && box.width + box.height > 2 && mark.checkVisibility({ opacityProperty: true });
      }).length;
    });
  },

  // In order of their text, since Vega keeps them in the order in which they first appeared.
  labelsPerPanel() {
    return this.all(".ab-chart").map((chart) => this.labels(chart).map((text) => text.textContent).sort());
  },

  tooWide() {
    const screen = document.documentElement.clientWidth;
    const charts = this.all(".ab-chart svg").filter((svg) => svg.getBoundingClientRect().right > screen);
    const page = document.documentElement.scrollWidth > screen ? ["the page"] : [];
    const tables = this.all(".ab-table").filter((table) => table.scrollWidth > table.clientWidth);
    return [...page, ...tables.map((table) => table.textContent.slice(0, 60)), ...charts.map((svg) => svg.closest("figure").id)];
  },

  smallestLabelPixels() {
    const sizes = this.all(".ab-chart").flatMap((chart) => {
      const svg = chart.querySelector("svg");
      const shrink = svg.getBoundingClientRect().width / svg.viewBox.baseVal.width;
      return this.labels(chart).map((text) => shrink * parseFloat(text.getAttribute("font-size")));
    });
    return Math.min(100, ...sizes);
  },

  clippedOrOverlappingLabels() {
    const SLACK = 3; // a label's box is taller than its letters
    return this.all(".ab-chart").flatMap((chart) => {
      const frame = chart.querySelector("svg").getBoundingClientRect();
      const labels = this.labels(chart).map((text) => [text.textContent, text.getBoundingClientRect()]);
      const overlap = (a, b) =>
        Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > SLACK;
      const clipped = (box) =>
        Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom) > SLACK;
      return labels.flatMap(([text, box], index) => [
        ...(clipped(box) ? [`${chart.closest("figure").id}: ${text} is clipped`] : []),
        ...labels
          .slice(0, index)
          .filter(([, other]) => overlap(box, other))
          .map(([other]) => `${chart.closest("figure").id}: ${text} overlaps ${other}`),
      ]);
    });
  },

  // Fractions, scripts and the like that lack a part, or have one too many.
  malformedMaths() {
    const parts = { mfrac: 2, mroot: 2, msub: 2, msup: 2, munder: 2, mover: 2, msubsup: 3, munderover: 3 };
    const elements = this.all(Object.keys(parts).join());
    return elements.filter((element) => element.children.length !== parts[element.localName]).map((element) => element.outerHTML);
  },

  // From 0 to 255: the page's background, and the darkest label in any chart.
  brightness() {
    const of = (colour) => colour.match(/[\d.]+/g).slice(0, 3).reduce((sum, value) => sum + value / 3, 0);
    const labels = this.all(".ab-chart text:not(:empty)").map((text) => of(getComputedStyle(text).fill));
    return { page: of(getComputedStyle(document.body).backgroundColor), label: Math.min(255, ...labels) };
  },

  // Of the lines in charts, as painted on the page, by the ratio of WCAG. One under a pixel wide is paler still.
  faintestLineContrast() {
    const channels = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map(Number);
    const linear = (value) => ((value / 255 + 0.055) / 1.055) ** 2.4;
    const light = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05;
    const paper = channels(getComputedStyle(document.body).backgroundColor);
    const contrasts = this.all(".mark-line.role-mark path").map((line) => {
      const { stroke, strokeWidth, opacity } = getComputedStyle(line);
      const share = opacity * Math.min(1, parseFloat(strokeWidth));
      return light(channels(stroke).map((value, at) => share * value + (1 - share) * paper[at])) / light(paper);
    });
    return Math.min(...contrasts);
  },

  // The words that a search has marked, and that a reader sees without scrolling.
  matchesInView() {
    const inView = ({ top, bottom, width }) => width > 0 && top > 48 && bottom < innerHeight;
    const shown = (range) => range.startContainer.parentElement.checkVisibility() && inView(range.getBoundingClientRect());
    return [...CSS.highlights.get("search")].filter(shown).map(String);
  },

  // A figure that is taller than a sheet has to part, between panels, so only its last one stays with the caption.
  wordsPerFigure() {
    return this.all(".ab-figure").map((figure) => {
      const whole = figure.offsetHeight > 935 ? this.all(".ab-panel", figure).at(-1) : figure;
      return [
        figure.querySelector(".ab-number").textContent,
        ...this.all(".role-axis-title text", whole).map((text) => text.textContent),
      ];
    });
  },
}
