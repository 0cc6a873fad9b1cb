"""Debian's Dovecot on loopback, with one user and a certificate that only the test trusts."""

import grp
import imaplib
import ipaddress
import os
import pwd
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.ceph import free_port

PROGRAM = "/usr/sbin/dovecot"
USER, PASSWORD = "lists@example.org", 'dummy "pässword"'


class Dovecot(NamedTuple):
    port: int
    starttls_port: int
    certificate: Path

    def client(self):
        context = ssl.create_default_context(cafile=self.certificate)
        client = imaplib.IMAP4_SSL("127.0.0.1", self.port, ssl_context=context, timeout=30)
        client.authenticate("PLAIN", lambda _: f"\0{USER}\0{PASSWORD}".encode())
        return client


def _write_certificate(home):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (home / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (home / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def _configuration(home, port, starttls_port):
    # Dovecot refuses to keep mail as root.
    account = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    os.chown(home, account.pw_uid, account.pw_gid)
    return f"""
        base_dir = {home}/run
        state_dir = {home}/state
        log_path = {home}/log
        protocols = imap
        listen = 127.0.0.1
        default_login_user = {account.pw_name}
        default_internal_user = {account.pw_name}
        default_internal_group = {grp.getgrgid(account.pw_gid).gr_name}
        first_valid_uid = 1
        auth_failure_delay = 0
        mail_fsync = never
        ssl = required
        ssl_cert = <{home}/certificate.pem
        ssl_key = <{home}/key.pem
        mail_location = maildir:{home}/mail
        passdb {{
            driver = passwd-file
            args = {home}/users
        }}
        userdb {{
            driver = static
            args = uid={account.pw_uid} gid={account.pw_gid} home={home}
        }}
        service anvil {{
            chroot =
            unix_listener anvil-auth-penalty {{
                mode = 0
            }}
        }}
        service imap-login {{
            chroot =
            inet_listener imap {{
                port = {starttls_port}
            }}
            inet_listener imaps {{
                port = {port}
            }}
        }}
    """


@contextmanager
def running_dovecot():
    with tempfile.TemporaryDirectory(prefix="dovecot-") as folder:
        home, port, starttls_port = Path(folder), free_port(), free_port()
        _write_certificate(home)
        (home / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n", "utf-8")
        (home / "dovecot.conf").write_text(_configuration(home, port, starttls_port))
        with subprocess.Popen([PROGRAM, "-F", "-c", home / "dovecot.conf"]) as server:
            try:
                while True:
                    assert server.poll() is None, "Dovecot did not start"
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.05)
                yield Dovecot(port, starttls_port, home / "certificate.pem")
            finally:
                server.terminate()
