import asyncio
import os
import socket
import ssl
import sys

import pytest

from baton_ls.providers import transport
from baton_ls.providers.endpoint import Address, parse_url
from baton_ls.providers.errors import NetworkError
from baton_ls.providers.proxies import proxy_for
from tests.support.provider import Reply, ScriptedProvider
from tests.support.provider_network import HOST, Proxy, private_tls
from tests.support.provider_talk import request


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(transport, "_backoff", lambda state: 0)


@pytest.fixture
def ca_file(tmp_path):
    return str(tmp_path / "company.pem")


@pytest.fixture
def provider(ca_file):
    with ScriptedProvider(tls=private_tls(ca_file)) as scripted:
        yield scripted


@pytest.fixture
def proxy(provider, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", ca_file)
    with Proxy(provider.port) as running:
        yield running


@pytest.fixture
def loopback_is_remote(monkeypatch):
    monkeypatch.setattr(Address, "is_local", False)


async def test_an_unknown_authority_is_refused_before_the_key_is_sent(provider, model_for):
    with pytest.raises(NetworkError, match=r"No secure connection.*system's store"):
        await model_for().complete(request())
    assert not provider.requests + provider.lookups


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system's store is no file")
async def test_an_authority_in_the_systems_store_is_trusted(model_for, ca_file, monkeypatch):
    paths = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
    monkeypatch.setattr("truststore._openssl._CA_FILE_CANDIDATES", [ca_file])  # where distributions keep it
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert (await model_for().complete(request())).text == "Done."


async def test_a_missing_certificate_file_is_named(model_for, ca_file, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", f"{ca_file}.gone")
    with pytest.raises(NetworkError, match="SSL_CERT_FILE: No such file"):
        await model_for().complete(request())


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("ALL_PROXY", "socks5://"), ("all_proxy", "socks5h://"), ("ALL_PROXY", "socks://"), ("HTTPS_PROXY", "")],
)
async def test_a_request_goes_through_the_proxy(model_for, proxy, monkeypatch, variable, scheme):
    monkeypatch.setenv(variable, scheme + proxy.address)
    monkeypatch.setenv("NO_PROXY", "localhost,[::1],::1,10.0.0.0/8,fd00::/8,*.corp.test")
    assert (await model_for(base_url=f"https://{HOST}").complete(request())).text == "Done."
    assert set(proxy.asked) == {HOST}


@pytest.mark.parametrize(("excluded", "proxied"), [("[::1], 127.0.0.0/8", False), ("10.0.0.0/8", True)])
async def test_a_range_is_reached_directly(
    model_for, proxy, monkeypatch, loopback_is_remote, excluded, proxied
):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", excluded)
    await model_for().complete(request())
    assert bool(proxy.asked) == proxied


@pytest.mark.parametrize(
    ("entry", "host", "direct"),
    [
        ("Corp.test", "llm.corp.test:8443", True),
        (".corp.test", "llm.corp.test", True),
        ("*.corp.test", "llm.corp.test", True),
        ("https://llm.corp.test/", "llm.corp.test", True),
        ("a.test,*", "llm.corp.test", True),
        ("corp.test", "notcorp.test", False),
        ("corp.test:8080", "corp.test:8443", False),
        ("[fd00::1]", "[fd00::1]:8443", True),
        ("fd00::/8", "[fd00::1]", True),
        ("fd00::/8,", "192.0.2.1", False),
    ],
)
def test_the_forms_of_no_proxy(monkeypatch, entry, host, direct):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", entry)
    assert (proxy_for(Address(parse_url(f"https://{host}", ""))) is None) == direct


@pytest.mark.parametrize("scheme", ["socks5", "http", "ftp"])
async def test_a_proxy_that_fails_is_named_without_its_password(model_for, monkeypatch, scheme):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:hunter2@127.0.0.1:{unheard.getsockname()[1]}")
        with pytest.raises(NetworkError, match="proxy") as raised:
            await model_for(base_url=f"https://{HOST}").complete(request())
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("scheme", ["socks5", "http"])
async def test_a_proxy_that_never_answers_is_given_up_on(model_for, monkeypatch, scheme):
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(NetworkError, match=r"through the proxy.*no answer"):
            await model_for(base_url=f"https://{HOST}").complete(request())


async def test_a_proxy_that_does_not_speak_socks_is_a_network_error(model_for, monkeypatch):
    def answer(reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        with pytest.raises(NetworkError):
            await model_for(base_url=f"https://{HOST}").complete(request())


async def test_a_slow_model_is_not_taken_for_a_slow_connection(provider, model_for, proxy, monkeypatch):
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 1)
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    provider.script(Reply("Late.", delay=1.1))
    assert (await model_for(base_url=f"https://{HOST}").complete(request())).text == "Late."
