"""This module makes a company's certificate authority, and certificates that it has signed."""

import ssl
import subprocess
from pathlib import Path

_NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


def issue(*names):
    """Write an authority and a server's certificate for these host names to the working folder.

    Return the path of the authority's bundle, and a TLS context for the server.
    """
    alternatives = ",".join(f"DNS:{name}" for name in names)
    authority = "-subj /CN=authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem"
    server = (
        f"-subj /CN={names[0]} -addext subjectAltName={alternatives} -CA ca.pem -CAkey ca.key "
        "-addext basicConstraints=CA:FALSE -keyout server.key -out server.pem"
    )
    for options in (authority, server):
        subprocess.run(f"{_NEW} {options}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    return str(Path("ca.pem").absolute()), context
