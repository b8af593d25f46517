"""Has the installed cloud-init crawl a stand-in for EC2 on the loopback, and store its copy under the directory given."""

import http.server
import sys
import threading
from unittest import mock

from cloudinit import distros, helpers
from cloudinit.sources import DataSourceEc2

VALUES: dict[str, str] = {
    "api/token": "token",
    "user-data": "",
    "meta-data/instance-id": "i-1",
    "meta-data/placement/availability-zone": "eu-west-1a",
    "meta-data/tags/instance/Team": "data",
    "dynamic/instance-identity/document": '{"region": "eu-west-1"}',
}


class Service(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = self.path.strip("/").partition("/")[2]
        below = {"".join(key[len(path) + 1 :].partition("/")[:2]) for key in VALUES if key.startswith(path + "/")}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(VALUES.get(path, "\n".join(sorted(below))).encode())

    do_PUT = do_GET


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service)
threading.Thread(target=server.serve_forever, daemon=True).start()
config = {"datasource": {"Ec2": {"metadata_urls": [f"http://127.0.0.1:{server.server_port}"]}}}
paths = helpers.Paths({"run_dir": sys.argv[1] + "/run/cloud-init", "cloud_dir": sys.argv[1] + "/var/lib/cloud"})
with mock.patch.object(DataSourceEc2, "identify_platform", return_value="aws"):
    assert DataSourceEc2.DataSourceEc2(config, distros.fetch("debian")("debian", {}, paths), paths).get_data()
