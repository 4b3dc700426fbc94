import json
import resource
import subprocess
import sys
from contextlib import ExitStack

from archbook.book.execution.chart_workers import converter, start_worker
from archbook.report.html import svg

SPEC = {"mark": "line", "data": {"values": [{"x": 1}, {"x": 2}]}, "encoding": {"x": {"field": "x"}}}


def test_a_worker_draws_and_the_kernel_takes_over_if_it_fails(monkeypatch):
    monkeypatch.setattr(svg, "convert", lambda _: "drawn in the kernel")
    with ExitStack() as cleanups:
        convert = converter(start_worker(cleanups))
        assert "mark-line" in convert(json.dumps(SPEC))
        assert convert('{"mark": "no such mark"}') == "drawn in the kernel"
    assert convert(json.dumps(SPEC)) == "drawn in the kernel"


def test_a_limit_on_addresses_is_named_and_does_not_crash_the_engine():
    def draw_under(kilobytes):
        code = f"from archbook.report.html import svg; print(svg.draw({SPEC}, 'chart'))"
        return subprocess.run(
            [sys.executable, "-c", code],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (kilobytes << 10,) * 2),
        )

    assert "BuildError: Charts cannot be drawn under `ulimit -v 6000000`" in draw_under(6_000_000).stderr
    assert "mark-line" in draw_under(svg._ADDRESS_SPACE_GIB << 20).stdout
