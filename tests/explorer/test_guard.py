"""What the explorer refuses, with and without a proxy, and the reports that it serves."""

import http.client
import socket
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dq_hb.explorer.proxy import Proxy
from dq_hb.report.addresses import report_address
from dq_hb.report.period import Report
from tests.surveys import Office, cli, free_port, serving

pytestmark = pytest.mark.xdist_group("guard")
SECRET = "5e" * 16
PUBLIC = "https://surveys.example"
SET_UP = ["--public-url", f"{PUBLIC}/desk", "--reviewer-header", "X-User"]
VOUCHED, NAMED = ("X-Dq-Hb-Secret", SECRET), ("X-User", "ada")
CROSS_SITE, LINK = ("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", "document")


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("guard"))
    office.deliver("2024-01")
    office.report = Report(office.review("2024-01"))
    office.report.write()
    return office


@pytest.fixture(scope="module")
def alone(office):
    with serving("explore", office.path, ready="tune/") as address:
        yield address


@pytest.fixture(scope="module")
def proxied(office):
    """Behind a proxy whose part the tests play. Loopback's second address stands for a network."""
    host = "127.0.0.2"
    arguments = ["explore", office.path, *SET_UP, "--host", host]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DQ_HB_PROXY_SECRET", SECRET)
        with serving(
            *arguments, ready="tune/", host=host, headers=dict([VOUCHED, NAMED])
        ) as address:
            patch.undo()
            yield address


def ask(address, path, headers=(), method="GET"):
    """Send exactly this path and these headers, repeats included."""
    with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.putrequest(method, path, skip_host="Host" in dict(headers))
        for name, value in headers:
            connection.putheader(name, value)
        connection.endheaders()
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, headers=reply.headers, body=reply.read())


def opens_a_session(address, headers=()):
    url = address.replace("http", "ws") + "/tune/websocket/"
    try:
        with connect(url, additional_headers=list(headers), proxy=None) as websocket:
            return "sessionId" in websocket.recv()
    except InvalidStatus:
        return False


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", [], 200),
        ("GET", [CROSS_SITE, LINK], 200),
        ("GET", [("Host", "elsewhere.example")], 403),
        ("GET", [("Host", "elsewhere.example"), LINK, VOUCHED, NAMED], 403),
        ("GET", [CROSS_SITE, ("Sec-Fetch-Dest", "iframe")], 403),
        ("GET", [("Sec-Fetch-Site", "same-site"), ("Sec-Fetch-Dest", "script")], 403),
        ("POST", [CROSS_SITE, LINK], 403),
        ("POST", [("Origin", "http://elsewhere.example")], 403),
        ("POST", [("Content-Length", str(2**30))], 413),
        ("POST", [("Transfer-Encoding", "chunked")], 413),
    ],
)
def test_on_loopback_other_sites_and_large_bodies_are_refused(alone, method, headers, status):
    assert ask(alone, "/tune/", headers, method).status == status


def test_on_loopback_only_its_own_pages_open_a_session(alone):
    assert opens_a_session(alone, [("Origin", alone)])
    assert not opens_a_session(alone, [("Origin", "http://127.0.0.1:1")])


@pytest.mark.parametrize(
    ("headers", "admitted"),
    [
        ([VOUCHED, NAMED], True),
        ([VOUCHED, NAMED, ("Origin", PUBLIC)], True),
        ([], False),
        ([NAMED], False),
        ([NAMED, LINK], False),
        ([VOUCHED], False),
        ([VOUCHED, ("X-User", "")], False),
        ([VOUCHED, ("X_User", "ada")], False),
        ([VOUCHED, ("X-User", "Zo\xeb")], False),  # Latin-1
        ([VOUCHED, NAMED, ("x-user", "other")], False),
        ([VOUCHED, VOUCHED, NAMED], False),
        ([("X-Dq-Hb-Secret", ""), NAMED], False),
        ([("X-Dq-Hb-Secret", SECRET[:-1]), NAMED], False),
        ([("X-Dq-Hb-Secret", "\xe9" * 32), NAMED], False),
        ([VOUCHED, NAMED, ("Origin", "http://surveys.example")], False),
        ([VOUCHED, NAMED, ("Origin", f"{PUBLIC}:8443")], False),
        ([VOUCHED, NAMED, ("Origin", "null")], False),
        ([VOUCHED, NAMED, CROSS_SITE], False),
    ],
)
def test_behind_a_proxy_all_needs_its_secret_and_one_name(office, proxied, headers, admitted):
    for path in ("/tune/", "/frame/frame.js", f"/reports/{office.report.name}/flags.csv"):
        reply = ask(proxied, path, headers)
        assert reply.status == (200 if admitted else 403)
        assert SECRET.encode() not in reply.body
    assert opens_a_session(proxied, headers) == admitted


def test_a_redirect_keeps_the_proxys_host_and_path(proxied):
    reply = ask(proxied, "/tune?survey=firms", [VOUCHED, NAMED])
    assert reply.headers["Location"] == "tune/?survey=firms"


def test_it_serves_the_reports_and_nothing_else_of_the_store(office, alone):
    name = office.report.name
    for file, content_type in (("report.html", "text/html"), ("flags.csv", "text/csv")):
        reply = ask(alone, f"/reports/{name}/{file}")
        assert reply.body == (office.report.folder / file).read_bytes()
        assert reply.headers.get_content_type() == content_type
        assert reply.headers["Cache-Control"] == "private"
    # Another survey that shares the store.
    other = office.report.folder.parents[2] / "mines/2024-01/v/flags.csv"
    other.parent.mkdir(parents=True)
    other.write_text("id")
    outside = ["firms/../../store.sqlite", "firms/%2e%2e/%2e%2e/store.sqlite"]
    absent = [name, f"{name}/no.csv", f"{name}/{'x' * 300}.csv", f"{name}/%00.csv"]
    for path in [*outside, *absent, "mines/2024-01/v/flags.csv"]:
        assert ask(alone, f"/reports/{path}").status == 404


@pytest.mark.parametrize(
    ("arguments", "secret", "message"),
    [
        (["--host", "127.0.0.2"], "", "needs --public-url and --reviewer-header and a secret"),
        (["--host", "127.0.0.2"], SECRET, "needs --public-url and --reviewer-header\n"),
        (SET_UP[:2], SECRET, "needs --reviewer-header\n"),
        (SET_UP, "", "needs a secret in DQ_HB_PROXY_SECRET or --proxy-secret-file"),
        (SET_UP, SECRET[:-1], "at least 32 ASCII characters"),
        (SET_UP, f"{SECRET}\n{SECRET}", "with no spaces"),
        ([*SET_UP, "--proxy-secret-file", SECRET], SECRET, "--proxy-secret-file cannot be read"),
        (["--public-url", "surveys.example", *SET_UP[2:]], SECRET, "the public URL must be like"),
        (["--public-url", f"{PUBLIC}/?a=1", *SET_UP[2:]], SECRET, "the public URL must be like"),
        ([*SET_UP[:3], "X-User: ada"], SECRET, "a name like X-Forwarded-User"),
        ([*SET_UP[:3], "x-dq-hb-secret"], SECRET, "not a secret"),
        (SET_UP, SECRET, "name the surveys' definitions"),
    ],
)
def test_half_a_set_up_is_refused_without_showing_the_secret(
    monkeypatch, arguments, secret, message
):
    monkeypatch.setenv("DQ_HB_PROXY_SECRET", secret)
    run = cli("explore", *arguments, "--port", free_port())
    assert run.code == 2
    assert message in run.err
    assert SECRET[:8] not in run.out + run.err


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTPS://Surveys.Example:443/a/desk/", "https://surveys.example"),
        ("http://surveys.example:8080", "http://surveys.example:8080"),
        ("https://bücher.example/é", "https://xn--bcher-kva.example"),
        ("https://[::1]:8443/desk", "https://[::1]:8443"),
    ],
)
def test_the_public_origin_is_written_as_a_browser_writes_it(url, origin):
    proxy = Proxy.parse(url, "X-User", SECRET.encode())
    assert proxy.origin == origin
    assert SECRET not in repr(proxy)


@pytest.mark.parametrize(
    ("settings", "environment", "root"),
    [
        ({}, {}, None),
        ({}, {"EXPLORER": "http://c/desk/"}, "http://c/desk/reports"),
        ({}, {"EXPLORER": "http://c", "REPORTS": "http://d"}, "http://d"),
        ({"explorer_url": "http://a/desk/"}, {"REPORTS": "http://d"}, "http://a/desk/reports"),
        ({"explorer_url": "http://a", "reports_url": "http://b/"}, {}, "http://b"),
    ],
)
def test_where_a_reports_link_leads(office, monkeypatch, settings, environment, root):
    for name in ("EXPLORER", "REPORTS"):
        monkeypatch.setenv(f"DQ_HB_{name}_URL", environment.get(name, ""))
    address = report_address(office.survey.replace(**settings), "firms/2024-01/v/report.html")
    assert address == (root and f"{root}/firms/2024-01/v/report.html")


def test_ui_does_not_start_if_the_desks_port_is_taken(office):
    port = free_port()
    with socket.create_server(("127.0.0.1", port + 2)):
        run = office.cli("ui", "--port", port)
    assert (run.code, run.err) == (
        2,
        f"error: port {port + 2} is in use. Choose another with --port.\n",
    )
