"""A company's network on loopback: a private certificate authority, and a proxy."""

import contextlib
import socket
import socketserver
import ssl
import threading

import trustme

HOST = "models.test"  # no DNS has it, so only the proxy can reach it


def private_tls(ca_file):
    """A server's context for HOST and 127.0.0.1, signed by a new authority that is written to `ca_file`."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST, "127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    return context


class Proxy(socketserver.ThreadingTCPServer):
    """Speaks SOCKS 5 and HTTP CONNECT. Whatever host is asked for, it connects to one loopback port."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.target_port, self.asked = target_port, []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        read, write = self.rfile.read, self.wfile.write
        if read(1) == b"\x05":
            read(read(1)[0])
            write(b"\x05\x00")
            host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else read(read(1)[0]).decode()
            read(2)
            accepted = b"\x05\x00\x00\x01" + bytes(6)
        else:
            host = self.rfile.readline().split()[1].decode().rpartition(":")[0]
            while self.rfile.readline().strip():
                pass
            accepted = b"HTTP/1.1 200 OK\r\n\r\n"
        self.server.asked.append(host)
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            write(accepted)
            threading.Thread(target=_relay, args=[self.connection, target], daemon=True).start()
            _relay(target, self.connection)


def _relay(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
