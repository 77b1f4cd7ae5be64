import pytest

from nids_plugin.flows import SERVICES
from nids_plugin.readers.services import service_code


@pytest.mark.parametrize(
    ("names", "service"),
    [
        ("", ""),
        ("failed", ""),
        ("-http", ""),
        ("ssl", "tls"),
        ("ssl,quic", "quic"),
        ("gssapi,smb,dce_rpc,krb", "smb"),
        ("['ntlm', 'dce_rpc']", "dce_rpc"),
        ("ftp-data", "ftp_data"),
        ("krb5", "kerberos"),
        ("bacnet", "other"),
    ],
)
def test_both_sensors_names(names, service):
    assert SERVICES[service_code(names)] == service
