"""The explorer behind nginx, set up as docs/team.md says, with TLS and a log-in."""

import os
import shlex
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from urllib.parse import urljoin, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from dq_hb.dagster import build_definitions
from tests.docs import examples
from tests.support import ROOT, panel
from tests.surveys import Office, browser_page, eventually, free_port, serving

pytestmark = pytest.mark.xdist_group("proxy")
expect.set_options(timeout=30_000)
JAN, FEB = "2024-01", "2024-02"
ZOE, ADA, PASSWORD = "Zoë 李", "ada", "a password"
# What a system's own nginx.conf would have around the page's part.
NGINX_CONF = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    include server.conf;
}
"""


@contextmanager
def nginx(folder, server, port):
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("nginx is not installed")
    (folder / "nginx.conf").write_text(NGINX_CONF)
    (folder / "server.conf").write_text(server.replace("listen 443", f"listen 127.0.0.1:{port}"))
    logins = [f"{name}:{{PLAIN}}{PASSWORD}\n" for name in (ZOE, ADA)]
    (folder / "reviewers").write_text("".join(logins), "utf-8")
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem"
    subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)

    def is_up():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(is_up)
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A survey whose desk is at `url` through nginx, and at `direct` without."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    host = f"127.0.0.1:{port}"

    def from_the_page(language):
        return [
            text.replace("/etc/dq-hb", str(folder)).replace("surveys.example.org", host)
            for text in examples(ROOT / "docs/team.md", language)
        ]

    (make_secret, start_desk), (server,) = from_the_page("sh"), from_the_page("nginx")
    subprocess.run(["bash", "-ec", make_secret], check=True)
    url = f"https://{host}/desk/"
    team = Office(tmp_path_factory.mktemp("team"), explorer_url=url)
    team.url = url
    team.deliver(JAN), team.deliver(FEB, U20=10)
    assert team.cli("finalise", JAN).code == 0

    arguments = shlex.split(start_desk.replace("\\\n", ""))[1:]
    headers = {"X-Dq-Hb-Secret": (folder / "secret").read_text().strip(), "X-Forwarded-User": ADA}
    with (
        serving(*arguments, ready="", cwd=team.folder, headers=headers) as team.direct,
        nginx(folder, server.replace("http://127.0.0.1:3002", team.direct), port),
    ):
        yield team


def logged_in_as(name, claiming):
    """A browser's settings. It sends a header of its own, to pass for another reviewer."""
    return {
        "http_credentials": {"username": name, "password": PASSWORD},
        "extra_http_headers": {"X-Forwarded-User": claiming},
        "ignore_https_errors": True,
    }


@contextmanager
def browser_of(name, claiming="the boss"):
    """A page on which no script may fail, and nothing may be missing or outside the proxy's path."""
    with browser_page(**logged_in_as(name, claiming)) as page:
        errors, responses = [], []
        page.on("pageerror", errors.append)
        page.on("response", lambda response: responses.append((response.url, response.status)))
        yield page
        assert errors == page.outside == []
        served = [(url, status) for url, status in responses if url.startswith("https://127.")]
        assert [(url, status) for url, status in served if status >= 400] == []
        assert all(urlsplit(url).path.startswith("/desk") for url, _ in served)


def download(page, link):
    with page.expect_download() as waiting:
        link.click()
    return waiting.value.path()


def confirm(page):
    page.fill("#note", "a new plant")
    page.get_by_role("button", name="Confirm", exact=True).click()
    expect(page.locator("#progress")).to_contain_text("1 reviewed")


def follow_from_dagster(page, link):
    """Click a link on a page of another site, which the browser is handed without a server."""
    dagster, body = "https://dagster.example/", f'<a href="{link}">link</a>'
    page.route(dagster, lambda route: route.fulfill(body=body, content_type="text/html"))
    page.goto(dagster)
    page.get_by_role("link").click()


def test_dagsters_links_open_the_desk_and_the_report(team):
    job = build_definitions(team.path).resolve_job_def("firms_check")
    run = job.execute_in_process(partition_key=FEB, raise_on_error=False)
    [links] = [
        check.metadata for check in run.get_asset_check_evaluations() if check.check_name == "hb"
    ]
    with browser_of(ADA) as page:
        follow_from_dagster(page, links["report link"].value)
        expect(page.get_by_role("heading", level=1)).to_have_text("firms, February 2024")
        flags = pd.read_csv(download(page, page.get_by_role("link", name="CSV").first))
        assert "U20" in set(flags.id)
        follow_from_dagster(page, links["explore"].value)
        expect(page.get_by_role("heading", level=1)).to_contain_text("February 2024")
        expect(page.locator("#signed-in")).to_have_text(ADA)


def test_the_audit_trail_names_the_proxys_user_whatever_the_browser_claims(team):
    period = f"{team.url}?survey=firms&period={FEB}"
    with browser_of(ZOE, claiming=ADA) as page:
        follow_from_dagster(page, f"{period}&unit=U20")
        expect(page.locator("#signed-in")).to_have_text(ZOE)
        expect(page.locator("#reviewer")).to_have_count(0)
        # Nor does it help to send what the field for a name would.
        page.evaluate("name => Shiny.setInputValue('reviewer', name)", ADA)
        confirm(page)
        page.goto(period)
        page.get_by_role("button", name="Finalise").click()
        final = pd.read_csv(download(page, page.get_by_role("link", name="CSV", exact=True)))
        assert len(final) == 60
        with page.expect_popup() as opening:
            page.get_by_role("link", name="Report", exact=True).click()
        expect(opening.value.get_by_role("heading", level=1)).to_have_text("firms, February 2024")
        assert opening.value.url.startswith(f"{team.url}reports/firms/{FEB}/")
    signed = {entry["event"]: entry["who"] for entry in team.trail(period=FEB)}
    assert signed["confirm"] == signed["final"] == ZOE


def test_without_a_proxy_set_up_its_header_is_ignored(office):
    office.deliver(FEB, U20=10)
    with (
        serving("explore", office.path, ready="") as address,
        browser_page(extra_http_headers={"X-Forwarded-User": "the boss"}) as page,
    ):
        page.goto(f"{address}/?survey=firms&period={FEB}&unit=U20")
        page.fill("#reviewer", ADA)
        confirm(page)
    assert [entry["who"] for entry in office.trail(event="confirm")] == [ADA]


def test_the_tuning_pages_take_an_upload_and_keep_a_download_for_its_owner(team, tmp_path):
    current, prior = panel()
    # More than nginx takes by default.
    current.assign(remark="x" * (2**21 // len(current))).to_csv(
        tmp_path / "current.csv", index=False
    )
    prior.to_csv(tmp_path / "prior.csv", index=False)
    with browser_of(ZOE) as page:
        page.goto(f"{team.url}tune?survey=firms&period={FEB}")
        expect(page.locator("#heading-text")).to_contain_text("February 2024")
        page.select_option("#data-source", label="my own files")
        for name in ("current", "prior"):
            page.set_input_files(f"#data-{name}", tmp_path / f"{name}.csv")
            expect(page.locator(f"#data-{name}_progress")).to_have_text("Upload complete")
        expect(page.locator("#heading-text")).to_contain_text("revenue against the earlier file")
        page.locator("[data-row]").first.click()
        page.fill("#unit-note", "a new plant")
        expect(page.locator("#unit-who")).to_have_count(0)
        page.click("#unit-confirm")
        expect(page.locator(".units")).to_contain_text("confirmed")
        page.get_by_role("tab", name="Decisions").click()
        expect(page.locator("#decisions-table")).to_contain_text(ZOE)
        link = page.locator("#decisions-download_trail")
        expect(link).not_to_have_attribute("href", "")
        assert "revenue" in download(page, link).read_text()

        address = urljoin(page.url, link.get_attribute("href"))
        other = page.context.browser.new_context(**logged_in_as(ADA, "Zoe"))
        assert other.request.get(address).status == 403
        assert other.request.post(address.replace("/download/", "/upload/")).status == 403
        assert other.request.get(f"{team.url}tune/").status == 200


def test_nothing_is_served_without_a_log_in_or_round_the_proxy(team):
    claim = {"X-Forwarded-User": ADA}
    with browser_page(ignore_https_errors=True) as page:
        assert page.request.get(team.url, headers=claim).status == 401
    for path in ("/", "/tune/", "/reports/firms/2024-02/v/report.html"):
        with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
            urllib.request.urlopen(urllib.request.Request(team.direct + path, headers=claim))
        refusal.value.close()
