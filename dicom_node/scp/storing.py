"""One C-STORE: its bytes go to the spool as they come, and success means that they are durable."""

from dicom_node.errors import BadObject
from dicom_node.events import Received
from dicom_node.headers import read_whole
from dicom_node.scp.messages import Status
from dicom_node.spool import Spool

LARGEST_OBJECT = 4 << 30


class Refused(Exception):
    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Storing:
    """A failure is held until the sender has finished, since only then can it be answered."""

    def __init__(self, spool: Spool) -> None:
        self._incoming = spool.receive()
        self._size = 0
        self._failure: Refused | None = None

    def write(self, data: bytes | memoryview) -> None:
        if self._failure:
            return
        self._size += len(data)
        if self._size > LARGEST_OBJECT:
            self._fail(Refused(Status.CANNOT_UNDERSTAND, "the object is over the limit of 4 GiB"))
            return
        try:
            self._incoming.write(data)
        except OSError as error:
            self._fail(_out_of_resources(error))

    def finish(self) -> Received:
        if self._failure:
            raise self._failure
        try:
            name, found = self._incoming.commit(read_whole)
        except BadObject as error:
            raise Refused(Status.CANNOT_UNDERSTAND, str(error)) from error
        except OSError as error:
            raise _out_of_resources(error) from error
        return Received(name, *found)

    def abandon(self) -> None:
        """Does nothing once the object is stored."""
        self._incoming.discard()

    def _fail(self, failure: Refused) -> None:
        self._failure = failure
        self.abandon()


def _out_of_resources(error: OSError) -> Refused:
    return Refused(Status.OUT_OF_RESOURCES, f"cannot write to the spool: {error.strerror}")
