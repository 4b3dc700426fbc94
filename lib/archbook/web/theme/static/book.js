// Dark mode and the menu. This runs before the page is painted, so that a saved choice shows at once.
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

  addEventListener("DOMContentLoaded", () => {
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
