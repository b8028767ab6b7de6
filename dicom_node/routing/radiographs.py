"""Routing of one radiograph. Text can exclude it; when text says nothing, the pixel gate decides."""

from pydicom import uid

from dicom_node.findings import Pipeline
from dicom_node.headers import Header
from dicom_node.routing import words
from dicom_node.routing.route import Route, ignore

_CLASSES = (uid.ComputedRadiographyImageStorage, uid.DigitalXRayImageStorageForPresentation)
_MODALITIES = ("CR", "DX", "DR", "RG")


def is_radiograph(header: Header) -> bool:
    return header.sop_class_uid in _CLASSES or (
        header.modality in _MODALITIES and "Image Storage" in header.sop_class_name
    )


def is_ap(header: Header) -> bool:
    return words.AP.within(header.view or header.series_description)


def route_radiograph(header: Header, ruling: str) -> Route:
    """`ruling` names the site's rule that asks for it, which outranks all other text."""
    if header.sop_class_uid == uid.DigitalXRayImageStorageForProcessing:
        return ignore("raw detector data, for processing and not for presentation")
    if ruling:
        return Route(Pipeline.CXR, f"a frontal chest radiograph, by {ruling}", named=True, ruled=True)
    if (header.colour and header.sop_class_uid not in _CLASSES) or words.NOT_ANATOMY.within(header.series_description):
        return ignore("a derived capture or report page, not a radiograph")
    chest = _names_chest(header)
    if chest is False:
        return ignore("a radiograph of another body part")
    frontal = _names_frontal(header)
    if frontal is False:
        return ignore("a lateral or other view that is not frontal")
    if chest and frontal:
        return Route(Pipeline.CXR, "frontal chest radiograph", named=True)
    unknown = " or ".join(name for name, known in (("body part", chest), ("view", frontal)) if not known)
    return Route(Pipeline.CXR, f"radiograph with no stated {unknown}; the pixels decide", named=bool(chest))


def _names_chest(header: Header) -> bool | None:
    """The first text that names a body part decides. BodyPartExamined is last: it is often a default."""
    for text in (header.series_description, header.protocol, header.study_description, header.body_part):
        if words.CHEST.within(text):
            return True
        if words.OTHER_BODY_PART.within(text):
            return False
    return None


def _names_frontal(header: Header) -> bool | None:
    """The study's and the protocol's names cover both films of a two-view study, so they say nothing."""
    for text in (header.view, header.series_description):
        frontal, other = words.FRONTAL.within(text), words.NOT_FRONTAL.within(text)
        if frontal != other:
            return frontal
    return None
