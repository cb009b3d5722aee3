"""chDB behind ClickHouse's HTTP interface, to run the driver's server path."""

from callproof_connectors.clickhouse.http_front import HttpFront

USER, PASSWORD = "writer", "pass word"


class ClickHouseHttp(HttpFront):
    """While `down` is set, it drops each connection without an answer."""

    def __init__(self, folder):
        super().__init__(folder, USER, PASSWORD)
        self.down = False

    def verify_request(self, request, client_address):
        return not self.down
