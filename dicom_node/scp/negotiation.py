"""Answer an association request."""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from pydicom.uid import UID
from pynetdicom import build_context, pdu, pdu_primitives
from pynetdicom.presentation import negotiate_unrestricted
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from dicom_node import identity
from dicom_node.scp.link import LARGEST_PDU, ProtocolError

_UNSUPPORTED_CLASS = 3  # PS3.8 9.3.3.2


class Rejection(Enum):
    """Result, source and reason (PS3.8 9.3.4)."""

    UNKNOWN_CALLER = (1, 1, 3)
    TOO_MANY_ASSOCIATIONS = (2, 3, 2)

    def encode(self) -> bytes:
        reply = pdu_primitives.A_ASSOCIATE()
        reply.result, reply.result_source, reply.diagnostic = self.value
        return pdu.A_ASSOCIATE_RJ(reply).encode()


@dataclass(frozen=True)
class Agreement:
    caller: str
    syntaxes: dict[int, str]  # the transfer syntax of each accepted context
    reply: bytes


@lru_cache(maxsize=16)  # a sender repeats its request, and 128 contexts cost as much as ten images
def negotiate(encoded: bytes) -> Agreement:
    """Accept verification and every storage class, each in the first transfer syntax proposed for it.

    The first is the one that the sender holds the object in, so nothing is recompressed on the way.
    """
    try:
        decoded = pdu.A_ASSOCIATE_RQ()
        decoded.decode(encoded)
        request = decoded.to_primitive()
        proposed = request.presentation_context_definition_list
        contexts, _ = negotiate_unrestricted(proposed, [build_context(Verification)])
        for context in contexts:
            if not _is_served(UID(context.abstract_syntax or "")):
                context.result = _UNSUPPORTED_CLASS
        reply = _acceptance(request)
        reply.presentation_context_definition_results_list = contexts
        encoded_reply = pdu.A_ASSOCIATE_AC(reply).encode()
    except Exception as error:  # pynetdicom's decoder has no exception of its own, and even asserts
        raise ProtocolError(f"the association request is malformed ({type(error).__name__})") from error
    syntaxes = {found.context_id or 0: str(found.transfer_syntax[0]) for found in contexts if found.result == 0}
    return Agreement(request.calling_ae_title.strip(), syntaxes, encoded_reply)


def _is_served(sop_class: UID) -> bool:
    """pynetdicom takes some of the standard's other services for storage. A private class may well be storage."""
    stores = "Storage" in sop_class.keyword and not sop_class.keyword.startswith("Storage")  # as commitment does
    return stores or sop_class == Verification or not sop_class.keyword


def _acceptance(request: pdu_primitives.A_ASSOCIATE) -> pdu_primitives.A_ASSOCIATE:
    reply = pdu_primitives.A_ASSOCIATE()
    reply.application_context_name = request.application_context_name
    reply.calling_ae_title, reply.called_ae_title = request.calling_ae_title, request.called_ae_title
    reply.result, reply.result_source = 0, 1
    reply.maximum_length_received = LARGEST_PDU
    reply.implementation_class_uid = identity.IMPLEMENTATION_UID
    version = pdu_primitives.ImplementationVersionNameNotification()
    version.implementation_version_name = identity.IMPLEMENTATION_VERSION
    reply.user_information.append(version)
    return reply
