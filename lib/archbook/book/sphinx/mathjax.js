// Runs in QuickJS while a book is built, and is never part of a page. maths.py gives `folder` and `read`.
globalThis.console = { log() {}, warn() {} };
globalThis.MathJax = {
  loader: {
    load: ["adaptors/liteDOM", "input/tex-full", "output/svg", "a11y/assistive-mml"],
    paths: { mathjax: folder },
    require: (file) => (0, eval)(read(file)),
  },
  tex: {
    // These two would draw a mistake in red, and go on.
    packages: { "[-]": ["noerrors", "noundefined"] },
    formatError(_, error) { throw new Error(error.message); },
    textmacros: { packages: { "[+]": ["as-typed"] } },
  },
  svg: { fontCache: "none" }, // a formula must stand alone, as a heading is copied to other pages
  startup: {
    typeset: false,
    ready() {
      // In \text{val_loss} and \text{95% CI}, the signs are part of the words.
      const { Configuration, SymbolMap } = MathJax._.input.tex;
      const signs = Object.fromEntries([..."_^#&%"].map((sign) => [sign, "keep"]));
      new SymbolMap.MacroMap("as-typed", signs, { keep(parser, sign) { parser.text += sign; } });
      Configuration.Configuration.create("as-typed", { parser: "text", handler: { character: ["as-typed"] } });
    },
  },
};

function startPage(macros) {
  MathJax.config.tex.macros = JSON.parse(macros);
  MathJax.startup.getComponents();
  MathJax.startup.makeMethods();
}

function draw(tex, display) {
  return MathJax.startup.adaptor.innerHTML(MathJax.tex2svg(tex, { display }));
}
