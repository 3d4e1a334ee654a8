"""MIMIC's item ids and drug names, under the names that the built-in tasks use.

Ids below 50000 are CareVue's, those in the 50000s the laboratory's, and the rest MetaVision's.
"""

# The bedside chart repeats the laboratory's results, so of its copies none is read.
# 677 and 679 are temperatures that CareVue worked out from 678 and 676.
MEASURES: dict[tuple[str, str | None], tuple[int, ...]] = {
    ("heart_rate", "/min"): (211, 220045),
    ("systolic_bp", "mm[Hg]"): (51, 442, 455, 6701, 220050, 220179, 224167, 225309, 227243),
    ("diastolic_bp", "mm[Hg]"): (8368, 8440, 8441, 8555, 220051, 220180, 224643, 225310, 227242),
    ("mean_bp", "mm[Hg]"): (52, 443, 456, 6702, 220052, 220181, 224322, 225312),
    ("respiratory_rate", "/min"): (615, 618, 220210, 224422),
    ("temperature", "Cel"): (676, 223762),
    ("temperature", "[degF]"): (678, 223761),
    ("spo2", "%"): (646, 220277),
    ("fio2", "%"): (189, 190, 727, 50816, 223835),
    ("oxygen_flow", "L/min"): (470, 471, 223834, 227287, 227582),
    ("weight", "kg"): (580, 581, 762, 763, 224639, 226512),
    ("weight", "[lb_av]"): (226531,),
    ("gcs", None): (198,),
    ("gcs_eye", None): (184, 220739),
    ("gcs_verbal", None): (723, 223900),
    ("gcs_motor", None): (454, 223901),
    ("ph", "[pH]"): (50820,),
    ("pao2", "mm[Hg]"): (50821,),
    ("paco2", "mm[Hg]"): (50818,),
    ("base_excess", "mmol/L"): (50802,),
    ("bicarbonate", "mmol/L"): (50803, 50882),
    ("lactate", "mmol/L"): (50813,),
    ("potassium", "mmol/L"): (50822, 50971),
    ("sodium", "mmol/L"): (50824, 50983),
    ("chloride", "mmol/L"): (50806, 50902),
    ("glucose", "mg/dL"): (807, 50809, 50931, 225664),
    ("magnesium", "mg/dL"): (50960,),
    ("calcium", "mg/dL"): (50893,),
    ("bun", "mg/dL"): (51006,),
    ("creatinine", "mg/dL"): (50912,),
    ("ast", "U/L"): (50878,),
    ("alt", "U/L"): (50861,),
    ("bilirubin", "mg/dL"): (50885,),
    ("albumin", "g/dL"): (50862,),
    ("hemoglobin", "g/dL"): (50811, 51222),
    ("wbc", "10*3/uL"): (51300, 51301),
    ("platelets", "10*3/uL"): (51265,),
    ("inr", "{INR}"): (51237,),
    ("ptt", "s"): (51275,),
    ("pt", "s"): (51274,),
    ("nt_probnp", "pg/mL"): (50963,),
}
NOTES = {
    "specimen type": (50800, 52033),
    "oxygen device": (467, 226732),
    "ventilator mode": (720,),
    "significant event": (640,),
}
"""Items whose value is text. The rules read them; they are not features."""

OTHERS = {
    "norepinephrine": (30047, 30120, 221906),
    "epinephrine": (30044, 30119, 30309, 221289, 229617),
    "dopamine": (30043, 30307, 221662),
    "phenylephrine": (30127, 30128, 221749, 229630, 229631, 229632),
    "vasopressin": (30051, 222315),
    "angiotensin_ii": (229709, 229764),
    "dobutamine": (30042, 30306, 221653),
    "furosemide": (221794, 228340),
    "bumetanide": (229639,),
    "urine": (
        *(40055, 40056, 40057, 40069, 40085, 40094, 40096, 40405, 40428, 40473, 40651, 40715),
        *(226557, 226558, 226559, 226560, 226561, 226563, 226564, 226565, 226567, 226584, 227489),
    ),
    "bladder irrigant": (227488,),
    "given elsewhere": (30054, 30055),
    "operating room": (
        *range(30101, 30110),
        *(40061, 40064, 40065, 40288),
        *(225469, 225470, 226626, 226627, 226628, 226631),
        *range(226364, 226378),
    ),
    "invasive ventilation": (225792,),
}
"""Items of the input, output and procedure tables."""

VASOPRESSORS = {
    "norepinephrine": "norepi|levophed",
    "epinephrine": r"\bepinephrine",
    "dopamine": "dopamine",
    "phenylephrine": "phenyleph|neosyn",
    "vasopressin": "vasopressin|pitressin",
    "angiotensin_ii": "angiotensin ii|giapreza",
}
"""Patterns for the labels of items that have no id above, such as CareVue's free-text ones."""

LOOP_DIURETICS = {
    "furosemide": "furosemide|lasix",
    "bumetanide": "bumetanide|bumex",
    "torsemide": "torsemide|demadex",
    "ethacrynic_acid": "ethacryn|edecrin",
}
DRUG_CLASSES = {
    "antibiotic": (
        r"cillin|\bcef|cephal(ex|oth)|penem|floxacin|\bcipro|cycline|thromycin|amikacin|gentamicin"
        "|(tobra|kana|neo|strepto|vanco|clinda|dapto)mycin|aztreonam|linezolid|metronidazole"
        "|sulfamethoxazole|sulfadiazine|sulfisoxazole|sulfatrim|trimethoprim|nitrofurantoin"
        "|rifampin|colist|chloramphenicol|mupirocin|amphotericin|anidulafungin|tazobactam"
        r"|clavulan|\bancef|augmentin|bactrim|bactroban|flagyl|keflex|levaquin|macrobid|macrodantin"
        "|monurol|rocephin|septra|smz-tmp|synercid|timentin|unasyn|zithromax|zosyn|zyvox"
    ),
    "beta_blocker": r"olol\b|carvedilol|labetalol|sotalol",
    "ras_inhibitor": r"pril(at)?\b|sartan\b",
    "other_diuretic": (
        "thiazide|metolazone|chlorthalidone|indapamide|spironolactone|eplerenone|amiloride"
        "|triamterene|acetazolamide"
    ),
    "steroid": "prednisone|prednisolone|hydrocortisone|dexamethasone",
}
"""Patterns for the names of ordered drugs, in lower case."""
