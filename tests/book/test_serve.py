import http.client
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect


def test_an_open_page_follows_edits_errors_and_mends(toy, browser, tmp_path):
    # A dataset's file may be a link to a log that lives outside the book.
    outside = (toy.root / "data/toy/a/runs.csv").rename(tmp_path / "runs.csv")
    (toy.root / "data/toy/a/runs.csv").symlink_to(outside)
    server = toy.start("serve", "--port", 0)
    try:
        address = server.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        next(line for line in server.stderr if line.startswith("Built"))
        page = browser.new_page()
        page.goto(address + "toy/a.html")

        toy.dataset("b", "<b>bad</b>")
        error = page.locator("#archbook-error")
        expect(error).to_contain_text("could not convert string to float: '<b>bad</b>'", timeout=90_000)
        expect(page.locator("body")).to_contain_text("mean 2.9")

        toy.dataset("b", "7.0")
        expect(error).to_have_count(0, timeout=90_000)
        outside.write_text("2.5")
        expect(page.locator("body")).to_contain_text("mean 2.5", timeout=90_000)
        assert "_archbook" not in toy.page("toy/a")

        port = urlsplit(address).port
        for path, headers, status in [("/../../_toc.yml", {}, 404), ("/", {"Host": "book.example"}, 403)]:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers=headers)
            assert connection.getresponse().status == status
        assert "Choose another --port" in toy.run("serve", "--port", port, status=2).stderr
    finally:
        server.send_signal(signal.SIGINT)
        said = server.communicate(timeout=60)[1]
    assert "Traceback" not in said
