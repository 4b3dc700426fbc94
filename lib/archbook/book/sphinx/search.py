"""The search index: each page's words as a reader sees them. The theme's search.js looks through it."""

import re
from html import unescape

_UNSEEN = re.compile(
    r"<(script|style|svg|select)\b[^<]*+(?:<(?!/\1>)[^<]*+)*+</\1>"
    r'|<a class="headerlink".*?</a>|<span class="ab-save".*?</span>|<div class="ab-zoom".*?</div>'
    r'|<label class="ab-more".*?</label>',
    re.DOTALL,
)
_FOLDED_CODE = re.compile(r'(ab-folded-code[^>]*>)\s*<div class="cell_input.*?</pre>', re.DOTALL)
_HEADING = re.compile(
    r'<section[^>]* id="([^"]+)"[^>]*>\s*(?:<span[^>]*></span>)*<h\d>(.*?)</h\d>', re.DOTALL
)
_INLINE_TAG = re.compile(r"</?(?:a|b|em|i|strong|sub|sup|code|m[a-z]+)\b[^>]*>")


def search_entry(address: str, page: str) -> dict[str, object]:
    """A page's sections, as anchor, heading and text. Charts' labels and folded code are left out."""
    article = page.partition("<article>")[2].rpartition("</article>")[0]
    article = _FOLDED_CODE.sub(r"\1", _UNSEEN.sub(" ", article))
    _, *parts = _HEADING.split(article)
    sections = [
        [anchor, _text(heading), _text(body)]
        for anchor, heading, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    return {"address": address, "sections": sections or [["", address, _text(article)]]}


def _text(html: str) -> str:
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", _INLINE_TAG.sub("", html))).split())
