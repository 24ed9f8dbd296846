"""The pages in Chromium, with markup in the job's name and in a file."""

import threading

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from tests.api.private import MARKUP, link, private_site, unzip
from tests.support import free_port, need


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        arguments = ["--no-proxy-server", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=arguments)
        yield browser
        browser.close()


@pytest.fixture
def local(tmp_path):
    port = free_port()
    local = private_site(tmp_path, public_url=f"http://127.0.0.1:{port}/sub/path")
    server = make_server("127.0.0.1", port, local.app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    yield local
    server.shutdown()
    server.server_close()


@pytest.fixture
def page(browser):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    yield page
    page.close()
    assert not [text for text in complaints if "Content Security Policy" in text]


def assert_markup_is_text(page):
    assert MARKUP in page.inner_text("body")
    assert page.locator("img, script").count() == 0
    assert page.title() != "run"


def test_confirming_acts_once(local, page):
    page.goto(link(local, "actions"))
    assert_markup_is_text(page)
    page.click("button")  # with no action chosen, the browser keeps the form
    page.get_by_label("Signal", exact=True).check()
    page.select_option("select[name=signal]", "USR2")
    assert local.scheduler.done == []
    page.click("button")
    page.get_by_role("heading", name="Signal: done").wait_for()
    page.reload()
    page.get_by_role("heading", name="This link has been used").wait_for()
    assert local.scheduler.done == [("1", "signal", "USR2", "ada")]


def test_several_jobs_are_picked_from_a_list(local, page):
    page.goto(link(local, "actions", route="/jobs/links", state="active"))
    assert_markup_is_text(page)
    page.get_by_text("Tick all").click()
    page.get_by_label("Job 4_2").uncheck()
    page.get_by_label("Cancel").check()
    page.click("button")
    page.get_by_role("heading", name="Cancel: done for 3 of 3 jobs").wait_for()
    assert sorted(job_id for job_id, *_ in local.scheduler.done) == ["1", "2", "4_3"]


def test_files_are_picked_viewed_and_downloaded(local, page):
    (local.work / "<img src=x>").write_text("odd")
    page.goto(link(local, "pick"))
    assert_markup_is_text(page)
    page.get_by_label("<img src=x>").check()
    page.get_by_label("out.log").check()
    with page.expect_download() as started:
        page.get_by_text("Download the ticked").click()
    assert started.value.suggested_filename == "lab-1-results.zip"
    assert list(unzip(started.value.path().read_bytes())) == ["<img src=x>", "out.log"]
    page.get_by_role("link", name="sub", exact=True).click()
    with page.expect_download() as started:
        page.get_by_role("link", name="Download", exact=True).click()
    assert started.value.suggested_filename == "PLANTED-name.html"
    page.get_by_role("link", name="PLANTED-name.html").click()
    page.wait_for_url("**do=view")
    assert_markup_is_text(page)


def test_a_page_follows_the_browsers_theme_and_an_expired_one_leads_back(local, page):
    url = link(local, "pick")
    local.now[0] += 3600
    page.goto(url)
    back = page.get_by_role("link", name="Back to the dashboard").get_attribute("href")
    assert back.startswith("https://grafana.example.org/g/d/jobglass-job?")
    for scheme, colour in {"dark": "rgb(17, 18, 23)", "light": "rgb(244, 245, 245)"}.items():
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == colour
