"""Go through submissions without sending: offline, for an estimate, or to gather a batch job."""

from collections.abc import Mapping

from judge.engine.gate import Gate
from judge.engine.grading_run import GradingRun
from judge.engine.setup import Setup
from judge.llm.calls import Call, Fault, Reply, Sender
from judge.llm.ledger import Account, Halt
from judge.llm.models import Model

WIDTH = 2  # one submission is read while the other is worked on

PENDING = Reply(fault=Fault.PENDING, detail="Not sent yet.")


def dry_run(
    setup: Setup, senders: Mapping[Model, Sender], accounts: dict[Model, Account] | None = None
) -> GradingRun:
    accounts = accounts or setup.new_accounts()
    return GradingRun(setup, senders, accounts=accounts, halt=Halt(), gate=Gate(WIDTH))


def offline_run(setup: Setup, accounts: dict[Model, Account] | None = None) -> GradingRun:
    return dry_run(setup, dict.fromkeys(setup.judges.models, _Offline()), accounts)


class _Offline:
    async def send(self, call: Call) -> Reply:
        detail = "Not in the replay or the cache. Run without --offline; --record keeps the reply."
        return Reply(fault=Fault.NOT_RECORDED, detail=detail)
