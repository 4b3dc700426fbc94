// Lists the pages on which every word of the query begins a word, each with its best passage.
(() => {
  const query = new URLSearchParams(location.search).get("q")?.trim();
  if (!query) return;
  for (const input of document.querySelectorAll("input[name=q]")) input.value = query;
  const terms = query.split(/\s+/).map(archbookPattern);
  const anyTerm = new RegExp(`(${terms.map((term) => term.source).join("|")})`, "giu");
  const hits = (text) => terms.filter((term) => text.search(term) >= 0).length;
  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

  const results = archbookIndex
    .filter(({ sections }) => hits(sections.flatMap((section) => section.slice(1)).join(" ")) === terms.length)
    .map(({ address, sections }) => {
      const score = ([, heading, text]) => 2 * hits(`${heading} ${text}`) + hits(heading);
      const best = sections.reduce((first, other) => (score(other) > score(first) ? other : first));
      return { address, title: sections[0][1], best, score: score(best) + hits(sections[0][1]) };
    })
    .sort((first, second) => second.score - first.score);

  for (const { address, title, best: [anchor, heading, text] } of results) {
    const start = text.lastIndexOf(" ", Math.max(0, text.search(anyTerm) - 80)) + 1;
    const end = text.indexOf(" ", start + 220);
    const passage = (start ? "…" : "") + (end < 0 ? text.slice(start) : `${text.slice(start, end)}…`);
    const context = create("p", { className: "context" });
    context.append(...passage.split(anyTerm).map((part, at) => (at % 2 ? create("mark", { textContent: part }) : part)));
    const href = `${address}?highlight=${encodeURIComponent(query)}${heading === title ? "" : `#${anchor}`}`;
    const item = create("li");
    item.append(create("a", { href, textContent: heading === title ? title : `${title} › ${heading}` }), context);
    document.querySelector("ul.search").append(item);
  }
  const count = results.length === 1 ? "1 page has" : `${results.length} pages have`;
  document.querySelector(".search-summary").textContent = `Search finished: ${count} these words.`;
})();
