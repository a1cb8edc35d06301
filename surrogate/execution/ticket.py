"""How a worker finds the scheduler, and proves that it belongs to this build."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

#: Dask's sampling profiler and its checks on itself cost an idle worker several percent of a core.
QUIET_DASK = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


@dataclass(frozen=True)
class Ticket:
    """It reaches workers on their standard input: never by a command line or a shared file."""

    host: str
    port: int
    certificate: str
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        return f"tls://{self.host}:{self.port}"

    def line(self) -> str:
        return json.dumps(asdict(self)) + "\n"

    @classmethod
    def parse(cls, line: str) -> Self:
        return cls(**json.loads(line))

    def security(self) -> Any:
        from distributed import Security

        return Security(
            require_encryption=True,
            tls_ca_file=self.certificate,
            tls_worker_cert=self.certificate,
            tls_worker_key=self.key,
        )
