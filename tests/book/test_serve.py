import http.client
import shutil
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect


def test_an_open_page_follows_edits_errors_and_mends(toy, browser, tmp_path):
    # A dataset's file may be a link to a log that lives outside the book.
    outside = (toy.root / "data/toy/a/runs.csv").rename(tmp_path / "runs.csv")
    (toy.root / "data/toy/a/runs.csv").symlink_to(outside)
    toy.write("notes/<i>.md", "# Forgotten")
    # As under `make test &`, where the shell has every child ignore Ctrl-C.
    server = toy.start("serve", "--port", 0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    try:
        address = server.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        next(line for line in server.stderr if line.startswith("Built"))
        page = browser.new_page()
        page.goto(address + "toy/a.html")
        expect(page.locator("#archbook-warnings")).to_contain_text("notes/<i>.md is not in _toc.yml")

        toy.dataset("b", "<b>bad</b>")
        error = page.locator("#archbook-error")
        expect(page.get_by_text("Rebuilding")).to_be_visible(timeout=90_000)
        expect(error).to_contain_text("could not convert string to float: '<b>bad</b>'", timeout=90_000)
        expect(page.locator("body")).to_contain_text("mean 2.9")

        toy.dataset("b", "7.0")
        expect(error).to_have_count(0, timeout=90_000)
        outside.write_text("2.5")
        expect(page.locator("body")).to_contain_text("mean 2.5", timeout=90_000)
        assert "_archbook" not in toy.page("toy/a")

        shutil.rmtree(toy.root / "data/toy/a")
        toy.write("notes/about.md", "# About\n\n![Gone](gone.png)")
        page.get_by_role("link", name="Go to the front page").click(timeout=90_000)
        expect(page.locator("h1")).to_contain_text("Front")
        warning = "about.md:3: WARNING: image file not readable"
        expect(page.locator("#archbook-warnings")).to_contain_text(warning, timeout=90_000)

        port = urlsplit(address).port
        for path, headers, status in [("/../../_toc.yml", {}, 404), ("/", {"Host": "book.example"}, 403)]:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers=headers)
            assert connection.getresponse().status == status
        assert "Choose another --port" in toy.run("serve", "--port", port, status=2, in_child=True).stderr
        toy.dataset("b", "7.0", code="open('started', 'w'); import time; time.sleep(600)")
        toy.wait_until((toy.root / "started").exists)
        server.terminate()
        log = server.communicate(timeout=60)[1]
        toy.wait_until(lambda: not toy.processes(), 20)
    finally:
        server.kill()
    assert "Traceback" not in log
