"""A checksum of what the judge decided, by which damage to verdicts.jsonl shows.

It is of the verdicts' meaning and not their bytes, so it holds when the file is saved again with
other line ends or in another order, and when people's labels are put on top.
"""

from zlib import crc32

from judge.core.verdict import Verdict


class Checksum:
    def __init__(self) -> None:
        self.verdicts = self._sum = 0

    def add(self, verdict: Verdict) -> None:
        own = verdict.overruled or verdict
        place = f"{verdict.agent}\n{verdict.scenario}\n{verdict.trial}\n{verdict.criterion}"
        worth = f"{verdict.max_score + 0.0:.6f} {own.verdict} {own.status} {own.credit or 0:.6f}"
        self._sum += crc32(f"{place}\n{verdict.hash} {worth}".encode(errors="surrogatepass"))
        self.verdicts += 1

    def __str__(self) -> str:
        return f"{self._sum:x}"
