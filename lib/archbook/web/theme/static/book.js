// What a search takes for a word: one that begins with it, in any case.
window.archbookPattern = (word) => {
  const start = /^[\p{Script=Latin}\p{N}]/u.test(word) ? "(?<![\\p{L}\\p{N}])" : "";
  return new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
};

// Dark mode, the menu and a search's words. This runs before the page is painted, so a saved choice shows at once.
(() => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const KEY = "archbook-theme";
  const withStorage = (action) => {
    try {
      return action(localStorage);
    } catch {
      return null; // the reader's browser forbids storage, so the choice lasts for this page only
    }
  };

  const saved = withStorage((storage) => storage.getItem(KEY));
  if (saved) root.dataset.theme = saved;

  function highlight(words) {
    const ranges = [];
    const walker = document.createTreeWalker(document.querySelector("article"), NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); ) {
      if (node.parentElement.closest("svg, script, style, .ab-track")) continue;
      for (const match of words.flatMap((word) => [...node.data.matchAll(archbookPattern(word))])) {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        ranges.push(range);
      }
    }
    CSS.highlights?.set("search", new Highlight(...ranges));
  }

  // From a file, a browser ignores `download` and shows the JSON. It will load a script, though.
  function saveNotebook(event) {
    const link = event.target.closest('a[download][href$=".ipynb"]:not([href*="_downloads/"])');
    if (!link) return;
    event.preventDefault();
    window.archbookNotebook = (notebook) => {
      const href = URL.createObjectURL(new Blob([JSON.stringify(notebook, null, 1)], { type: "application/x-ipynb+json" }));
      const download = decodeURIComponent(link.pathname.split("/").pop());
      Object.assign(document.createElement("a"), { href, download }).click();
    };
    const onerror = () => location.assign(link.href);
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js`, onerror }));
  }
  if (location.protocol === "file:") addEventListener("click", saveNotebook);

  addEventListener("DOMContentLoaded", () => {
    const words = new URLSearchParams(location.search).get("highlight")?.match(/\S+/g);
    if (words) highlight(words);

    const dark = document.getElementById("ab-dark");
    const show = () => (dark.checked = root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
    show();
    system.addEventListener("change", show);
    dark.addEventListener("change", () => {
      root.dataset.theme = dark.checked ? "dark" : "light";
      withStorage((storage) => storage.setItem(KEY, root.dataset.theme));
    });
    dark.parentElement.hidden = false;

    const contents = document.getElementById("ab-contents");
    contents.querySelector("a.current")?.setAttribute("aria-current", "page");
    // On a phone, the open menu would cover the section that was chosen from it.
    contents.addEventListener("click", (event) => event.target.closest("a") && contents.togglePopover(false));
  });
})();
