"""A small OpenID Connect issuer on this machine."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "catchment"
_NEW_KEY = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "PS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


class Issuer:
    def __init__(self, url):
        self.url = url
        self.discovery = {"issuer": url, "jwks_uri": f"{url}/keys"}
        self.private, self.published = {}, {}
        self.fetches, self.status = 0, 200
        self.answering = threading.Event()
        self.answering.set()
        self.add_key("first", "RS256")

    def add_key(self, key_id, algorithm="ES256", **members):
        key = _NEW_KEY[algorithm]()
        self.private[key_id] = key, algorithm
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.published[key_id] = public | {"kid": key_id} | members

    def token(self, key="first", key_id=None, **claims):
        """A claim of None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "exp": time.time() + 3600, "sub": "user-1", "roles": ["staff"]}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(given, *self.private[key], headers={"kid": key_id or key})

    def answer(self, path):
        if path == "/realm/keys":
            return {"keys": list(self.published.values())}
        assert path == "/realm/.well-known/openid-configuration"
        self.fetches += 1
        self.answering.wait()
        return self.discovery


@contextmanager
def issuing():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(issuer.answer(self.path)).encode()
            self.send_response(issuer.status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer = Issuer(f"http://127.0.0.1:{server.server_port}/realm")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield issuer
        finally:
            issuer.answering.set()
            server.shutdown()
