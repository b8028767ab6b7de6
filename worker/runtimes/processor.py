"""What this host's processor can do."""

import cv2

_OPENCV_FEATURES = range(64)


def has(feature: str) -> bool:
    """As OpenCV names it, in whole or in part."""
    return any(
        feature in cv2.getHardwareFeatureName(number) for number in _OPENCV_FEATURES if cv2.checkHardwareSupport(number)
    )
