"""The words that descriptions use, matched whole after folding case, accents and punctuation."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=1024)
def _fold(description: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", description) if not unicodedata.combining(c))
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFC", letters).upper())  # NFKD takes Hangul apart


class Words:
    """`anywhere` is for scripts and compounds that put no space between words. `unless` cancels a match."""

    def __init__(self, whole: str, anywhere: str = "(?!)", unless: Words | None = None) -> None:
        self._pattern = re.compile(rf"(?<![A-Z])(?:{whole})(?![A-Z])|{anywhere}")
        self._unless = unless

    def within(self, *descriptions: str) -> bool:
        found = (description for description in descriptions if self._pattern.search(_fold(description)))
        return any(not (self._unless and self._unless.within(description)) for description in found)


CHEST = Words(
    "P?CXR|T ?O?RAX|TORACE|PECHO|POITRINE|LUNGS?|LUNGEN?|POUMONS?|PULMON[A-Z]*|THX|ОГК",
    "CHEST|THORAX|胸部|胸片|흉부|ГРУДН[^ ]* КЛЕТК",
)
OTHER_BODY_PART = Words(
    "[CTL]{0,2}S?SPINE|RACHIS|RACHIDE|COLUMNA|COLUNA|COLONNA|[HBL]WS|[CTL]WK|CERVICAL|LUMBAR|LUMBOSACRAL"
    "|THORACOLUMBAR|SCOLIOSIS|SACRUM|COCCYX|RIBS?|RIPPEN|STERNUM|CLAVICLES?|SCAPULA|SHOULDERS?|SCHULTER|EPAULE"
    "|HOMBRO|SPALLA|HUMERUS|ELBOW|ARM(?! (?:UP|DOWN|RAISED))|FOREARM|WRIST|HANDS?|FINGERS?|THUMB|MANO"
    "|ABD|ABDO|ABDOM[A-Z]*|ADDOME|KUB|PELVIS|PELVIC|BECKEN|BASSIN|HIPS?|HUFTE|HANCHE|CADERA|FEMUR|THIGH"
    "|KNEES?|KNIE|GENOU|RODILLA|LEGS?|TIBIA|ANKLE|FOOT|TOES?|EXTREMITY|EXTREMITIES|HEAD(?! (?:FIRST|TO|IN))"
    "|SKULL|BRAIN|SCHADEL|CRANE|CRANEO|SINUS(?:ES)?|FACIAL|ORBITS?|MANDIBLE|NECK|BREAST|LIVER|RENAL|KIDNEYS?",
    "WIRBELSAULE|腹部|椎|头颅|頭部|복부|척추|ПОЗВОНОЧ",
)

FRONTAL = Words(
    "PA|AP|P A|A P|DV|FRONT(?:ALE?|E)?|FRENTE|POSTERO ?ANTERIOR|ANTERO ?POSTERIOR|FACE", "正位|正面|正侧|正側"
)
AP = Words("AP|A P|ANTERO ?POSTERIOR")
NOT_FRONTAL = Words(
    "LL|RL|[LR]?LAT|LATERALE?|SEITLICH|SEITL|PROFIL|PERFIL|[LR]LD|[LR][APL]O|OBL|OBLIQUE|LORDOTIC"
    "|(?<!DORSAL )DECUB(?:ITUS)?(?! DORSAL)",  # dorsal decubitus is supine
    "侧位|側面|측면",
)
NOT_ANATOMY = Words(
    "REPORT|PATIENT PROTOCOL|DOSE (?:INFO|RECORD|SHEET|SUMMARY)[A-Z]*|EXAM SUMMARY|SCREEN ?(?:SAVE|SHOT)|HEAT ?MAP"
    "|CAD|BONE SUPPRESS[A-Z]*|SUBTRACT[A-Z]*",
    "PATIENTENPROTOKOLL|DOSISBERICHT",
)

_VEINS = "(?:VEINS?|VENOUS|VENOGRA[A-Z]*)"
EMBOLISM = Words(
    "(?<!NON )PE|P E|CTPE|CTPA|LAE|PULM[A-Z]* (?:EMB|ANGIO|ARTER|CTA)[A-Z]*|EMBOLI(?:SM|SMO|E|A)?|EMBOLUS"
    f"|(?:CTA|ANGIO[A-Z]*) (?:[A-Z]+ )?PULM[A-Z]*(?! (?:{_VEINS}|NODULE))|PULMONALIS[A-Z]*|TRIPLE R(?:ULE)? ?O(?:UT)?"
    "|(?:ANGIO[A-Z]*|TC|TAC|TORAX)(?: [A-Z]+)* TEP",  # TEP is embolism in Spanish, and PET in French
    "LUNGEN(?:ARTERIEN)?EMBOLIE|LONGEMBOLIE|TH?ROMBOEMBOLI|肺动脉|肺動脈|肺栓塞|肺塞栓",
)
ANGIOGRAM = Words("CTA|ANGIO[A-Z]*")
OTHER_CT = Words(
    "PET(?:CT)?|FDG|TEP (?:TDM|SCAN)|SPECT|STROKE|PERFUSION|DISSECTION|AORT[AE]|AORTIC|AORTOGRAM|ANEURYSM|TAV[IR]"
    f"|CORONARY|CORONARIES|CCTA|CARDIAC|CALCIUM|CAROTIDS?|PULM[A-Z]* {_VEINS}|LEFT ATRI[A-Z]*|HRCT|HIGH RES[A-Z]*"
    "|LDCT|SCREENING|NODULE|BIOPSY|PLANNING|SIMULATION|VENOUS|PORTAL|DELAY(?:ED)?|RUNOFF",
    "PULMONALVENEN|肺静脉|肺静脈",
)
UNENHANCED = Words(
    "WO|W O|WITHOUT|NON ?CON(?:TRAST)?|NO CONTRAST|UNENHANCED|NON ?ENHANCED|NATIVE?|PRE ?CON(?:TRAST)?|OHNE KM"
    "|SANS (?:INJECTION|CONTRASTE)|(?:SIN|SEM) CONTRASTE|SENZA (?:MDC|CONTRASTO)",
    "平扫|単純",
    unless=Words("(?:W|WITH)(?! O(?![A-Z])| 3D)|POST(?! OP)|MIT|(?<!OHNE )KM|AVEC|(?:CON|COM) [YE]", "增强|造影"),
)
BOLUS_TRACKING = Words("(?:PRE)?MONITOR(?:ING)?|(?:TEST)?BOLUS|SMART ?PREP|TRACKER|TRACKING|LOCATOR|SURE ?START")
SCOUT = Words("SCOUTS?|TOPO(?:GRAM[A-Z]*)?|SURVIEW|SCANO(?:GRAM)?|LOCALI[SZ]ER")
NOT_AXIAL = Words("COR|CORONAL|SAG|SAGITTAL")
NOT_HOUNSFIELD = Words(
    "(?<!FOR )(?:AX|COR|SAG|THIN)?MIPS?(?:AX|COR|SAG)?|MAXIP|MINIP|VRT?|(?:WATER)?IODINE[A-Z]*|[IJ]OD(?:KARTE|MAP)?"
    "|PBV|VNC|VUE|Z ?EFF[A-Z]*|EFF[A-Z]* Z|ELECTRON DENSITY|SUBTRACT[A-Z]*|MAT [A-Z]+"
)
REFORMAT = Words("DERIVED|REFORMAT(?:TED)?|MPR|COR|CORONAL|SAG|SAGITTAL")
SHARP_KERNEL = Words(
    r"LUNG|LUNGE|PULMON|PARENCHYM[A-Z]*|BONE[A-Z]*|KNOCHEN|SHARP|EDGE|[BIU][A-Z]?[5-9]\d[A-Z]?|FC[358]\d|Y[A-D]",
    "LUNGENFENSTER",
    unless=Words(r"[BIQ][A-Z]?[1-4]\d[A-Z]?|SOFT|STANDARD|STD|MEDIASTIN[A-Z]*"),  # as in "Lunge 1.0 B30f"
)
