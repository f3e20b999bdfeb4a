"""TLS and SASL PLAIN in front of librdkafka's mock broker, which has neither."""

import ipaddress
import socket
import ssl
import struct
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from socketserver import StreamRequestHandler, ThreadingTCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "127.0.0.1"
HANDSHAKE, API_VERSIONS, AUTHENTICATE = 17, 18, 36
AUTHENTICATION_FAILED = 58


def write_certificate(folder):
    """One that signs itself, and serves as the authority, the broker's and the client's."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={HOST}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))])
    pem, certificate_file, key_file = serialization.Encoding.PEM, folder / "certificate.pem", folder / "key.pem"
    certificate_file.write_bytes(builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return certificate_file, key_file


@contextmanager
def secured(broker_port, certificate, key, username, password):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED

    class Handler(StreamRequestHandler):
        def handle(self):
            with (
                suppress(OSError, struct.error),
                context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection((HOST, broker_port)) as broker,
            ):
                self.relay(client.makefile("rwb"), broker.makefile("rwb"))

        def relay(self, client, broker):
            signed_in = False
            while True:
                request = _read(client)
                kind, correlation = int.from_bytes(request[:2]), request[4:8]
                if kind == HANDSHAKE:
                    answer = correlation + struct.pack(">hih", 0, 1, 5) + b"PLAIN"
                elif kind == AUTHENTICATE:
                    signed_in = request.endswith(f"\0{username}\0{password}".encode())
                    cause = b"" if signed_in else b"Invalid username or password"
                    code = 0 if signed_in else AUTHENTICATION_FAILED
                    answer = correlation + struct.pack(">hh", code, len(cause)) + cause + bytes(4)
                elif kind == API_VERSIONS or signed_in:
                    _write(broker, request)
                    answer = _read(broker).replace(_address(broker_port), _address(server.server_address[1]))
                    answer = _offering_sasl(answer) if kind == API_VERSIONS else answer
                else:
                    return
                _write(client, answer)

    with ThreadingTCPServer((HOST, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{HOST}:{server.server_address[1]}"
        finally:
            server.shutdown()


def _read(stream):
    return stream.read(*struct.unpack(">i", stream.read(4)))


def _write(stream, frame):
    stream.write(len(frame).to_bytes(4) + frame)
    stream.flush()


def _address(port):
    return HOST.encode() + port.to_bytes(4)


def _offering_sasl(answer):
    """The mock refuses the newest form of this request, and answers the client's next try in the oldest."""
    error, count = struct.unpack_from(">hi", answer, 4)
    added = struct.pack(">i6h", count + 2, HANDSHAKE, 0, 1, AUTHENTICATE, 0, 0) if not error else answer[6:10]
    return answer[:6] + added + answer[10:]
