import vl_convert

from archbook.book.painters import Painters, draw_through
from archbook.web import svg

SPEC = {"mark": "line", "data": {"values": [{"x": 1}, {"x": 2}]}, "encoding": {"x": {"field": "x"}}}


def test_a_painter_draws_and_the_kernel_takes_over_if_it_fails(monkeypatch):
    monkeypatch.setattr(vl_convert, "vegalite_to_svg", lambda *_, **__: "drawn in the kernel")
    painters = Painters()
    try:
        draw_through(painters.borrow())
        assert "mark-line" in svg.draw(SPEC, "chart")
        assert svg.draw({"mark": "no such mark"}, "chart") == "drawn in the kernel"
    finally:
        painters.stop()
    assert svg.draw(SPEC, "chart") == "drawn in the kernel"
