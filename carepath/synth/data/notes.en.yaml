# Wordings of each note. [a|b] is a free choice and {name} a fact. The first, third... wordings
# are the `tune` set and the second, fourth... the `heldout` set; no sentence is in both.
referral:
  - "{age}-year-old {sex} with [two|three|four] months of [blood-stained nasal discharge|nasal obstruction|a blocked {side} ear]. [Please assess.|Referred to ENT.]"
  - "Thank you for seeing this {sex}, aged {age}, who reports [recurrent nosebleeds|a stuffy nose|fullness in the {side} ear] [since the winter|for some weeks]. [Sprays have not helped.|No better after antibiotics.]"
endoscopy:
  - "Nasendoscopy: [irregular|friable|lobulated] mass in the {side} nasopharynx. Suspicious for malignancy. [No tissue taken yet.|Not yet biopsied.]"
  - "Flexible scope shows a [fleshy|bulging|contact-bleeding] lesion at the {side} fossa of Rosenmüller; cancer must be excluded. [It has not been sampled.|No specimen so far.]"
bloods:
  - "Full blood count, liver and kidney panel and LDH taken. Haemoglobin {haemoglobin} g/L, neutrophils {neutrophils} x10^9/L, platelets {platelets} x10^9/L, creatinine {creatinine} µmol/L; liver tests and LDH normal."
  - "Baseline blood work: Hb {haemoglobin} g/L, ANC {neutrophils} x10^9/L, PLT {platelets} x10^9/L, Cr {creatinine} µmol/L. Transaminases and lactate dehydrogenase unremarkable."
ebv:
  - "Plasma EBV DNA: {copies} copies/mL."
  - "Epstein-Barr viral load by PCR, plasma: {copies} copies per mL."
histology:
  - "Nasopharyngeal biopsy: {finding} Stains to follow."
  - "Tissue from the postnasal space. Microscopy: {finding} An addendum will give the special studies."
histology_malignant:
  - "sheets of [large|atypical] malignant cells among lymphocytes."
  - "a dense infiltrate of [pleomorphic|mitotically active] tumour cells."
histology_keratinising:
  - "invasive nests with intercellular bridges and keratin pearls."
  - "infiltrating islands with abundant keratin whorls and desmoplasia."
histology_tuberculosis:
  - "caseating granulomas with giant cells; no atypia."
  - "epithelioid granulomata around central necrosis, without malignant cells."
histology_hyperplasia:
  - "lymphoid follicles with germinal centres under intact epithelium."
  - "well-spaced polarised follicles with tingible-body macrophages; no atypia."
stains:
  - "Immunohistochemistry of the biopsy: {finding}"
  - "Addendum, special studies on the postnasal tissue: {finding}"
stains_non_keratinising:
  - "cytokeratin and p40 positive, EBER positive, CD45 negative; no keratin formed."
  - "AE1/AE3 +, p63 +, EBER +, LCA -. Squamous maturation is absent."
stains_keratinising:
  - "cytokeratin and p40 positive, EBER negative, CD45 negative; keratin formed."
  - "AE1/AE3 +, p63 +, EBER -, LCA -. Squamous maturation is obvious."
stains_nk_t_lymphoma:
  - "CD3, CD56, granzyme B and EBER positive; cytokeratin and CD20 negative."
  - "CD56 +, cytoplasmic CD3 +, TIA-1 +, EBER +, AE1/AE3 -, CD20 -."
stains_b_lymphoma:
  - "CD20 and CD45 positive, Ki-67 85%; cytokeratin, CD3 and EBER negative."
  - "CD20 +, PAX5 +, LCA +, high proliferation index, AE1/AE3 -, EBER -."
stains_tuberculosis:
  - "acid-fast bacilli present; cytokeratin shows no invasive cells; EBER negative."
  - "Ziehl-Neelsen +, mycobacterial PCR +, EBER -, no infiltrating epithelium."
stains_hyperplasia:
  - "mixed B and T cells, polyclonal, BCL2-negative centres; EBER negative; no invasive cells."
  - "normal CD20 and CD3 zones, no light-chain restriction, EBER -, no infiltrating epithelium."
correction:
  - "Corrected report, which replaces the earlier one ([specimen mislabelled|transcription error|wrong result filed]). {text}"
  - "AMENDED after [review|a repeat|an identity check]; disregard the previous version. {text}"
distant:
  - "{test}, read for distant disease only: {finding}"
  - "Whole-body staging by {test} (head and neck not reported here). {finding}"
distant_none:
  - "no distant metastasis."
  - "Lungs, liver and skeleton are clear."
distant_some:
  - "{count} metastatic lesions in the [bones|liver|lungs]."
  - "There are {count} deposits typical of secondaries, all [skeletal|hepatic|pulmonary]."
neck_biopsy:
  - "Open biopsy of the neck: fat and fibrous tissue only; not diagnostic."
  - "The excised cervical specimen is crushed and cannot be assessed."
markers:
  - "CA 19-9 and CA 125 are within the normal range."
  - "Neither serum marker (CA 125, CA 19-9) is raised."
puncture:
  - "Spinal fluid is clear, with no malignant cells."
  - "CSF cytology is negative; protein and glucose are unremarkable."
renal:
  - "Kidney function before treatment: creatinine clearance {clearance} mL/min[.|, stable on repeat.]"
  - "Renal work-up for chemotherapy: CrCl {clearance} mL/min by [24-hour urine|Cockcroft-Gault]."
audiogram_normal:
  - "Audiogram: bone-conduction hearing normal in both ears. No tinnitus."
  - "Pure-tone testing finds cochlear thresholds within normal limits; denies ringing."
audiogram_impaired:
  - "Audiogram: severe sensorineural hearing loss in both ears; hearing aids needed."
  - "Pure-tone testing finds cochlear thresholds of 70 dB bilaterally; relies on aids to converse."
fitness:
  - "Oncology assessment: ECOG [0|1], no heart failure, no drug allergy. {nerves} {hearing}"
  - "Seen before therapy. Fully [active|independent], cardiac history clear, NKDA. {nerves} {hearing}"
nerves_normal:
  - "No peripheral neuropathy."
  - "Sensation in hands and feet is intact."
nerves_impaired:
  - "Diabetic peripheral neuropathy limits cooking and shopping."
  - "Long-standing numb, burning hands and feet interfere with housework."
hearing_untested:
  - "No audiogram was done; hears normally, no tinnitus."
  - "Formal ear testing was not obtained; follows a whisper and denies ringing."
started:
  - "Treatment started today: {plan}. {schedule}"
  - "Day 1 of the agreed course ({plan}). {schedule}"
schedule_cycles:
  - "Chemotherapy is given every three weeks."
  - "Cycles repeat at 21 days."
counts:
  - "Blood tests on treatment: neutrophils {neutrophils} x10^9/L (normal from 2.0), platelets {platelets} x10^9/L (from 150), haemoglobin {haemoglobin} g/L (from 120), creatinine {creatinine} µmol/L (up to 110)."
  - "Monitoring panel: ANC {neutrophils} (LLN 2.0) and PLT {platelets} (LLN 150) x10^9/L; Hb {haemoglobin} g/L (LLN 120); Cr {creatinine} µmol/L (ULN 110)."
review:
  - "On-treatment review: {finding}"
  - "Seen in the day unit for side effects. {finding}"
review_well:
  - "no fever, no bleeding, mouth healthy, eating normally."
  - "Afebrile, no bruising, oral lining intact, full diet."
review_fever:
  - "temperature [38.6|38.9|39.1] °C today; blood pressure normal, alert, mouth healthy."
  - "Pyrexial at [38.7|39.0|39.2] °C with chills; circulation stable, oral lining intact."
review_mild:
  - "slight redness of the mouth, barely sore, normal diet. No fever."
  - "Faint oral erythema without ulcers; eats as usual and needs no painkiller. Afebrile."
review_moderate:
  - "mouth ulcers with moderate pain; intake kept up on a soft diet. No fever."
  - "Patchy oral ulceration, fairly sore, but takes full meals once puréed. Afebrile."
review_severe:
  - "confluent mouth ulcers with severe pain; can swallow only sips. No fever."
  - "Widespread oral ulceration, so painful that meals are left untouched. Afebrile, airway safe."
review_life_threatening:
  - "necrotic, bleeding mouth ulcers threaten the airway; urgent intervention is needed."
  - "Sloughing oral lining with brisk haemorrhage and stridor; the emergency team was called."
completed:
  - "Planned treatment completed. The side effect has settled."
  - "The course is finished and the earlier toxicity has resolved."
distant_after:
  - "Restaging of the distant metastases (non-target lesions): {finding}"
  - "Repeat body imaging of the known secondaries, followed as non-targets. {finding}"
distant_gone:
  - "all have disappeared; none is new."
  - "No deposit remains and there are no fresh ones."
distant_stays:
  - "still present, no larger; none is new."
  - "The deposits remain without growth, and there are no fresh ones."
clinic:
  - "Follow-up clinic: [feels well|dry mouth only]. Last thyroid test was a year ago."
  - "Annual visit. [No complaints|Some xerostomia]; TSH not checked for twelve months."
primary:
  - "Mass centred on the {side} nasopharynx, longest diameter {size} mm. It involves: {structures}. Other structures are spared."
  - "A {size} mm {side}-sided lesion occupies the following and nothing beyond: {structures}."
primary_none:
  - "No mass in the nasopharynx or skull base."
  - "The postnasal space and skull base are free of tumour."
nodes:
  - "Abnormal lymph nodes: {nodes}."
  - "Nodal disease in the neck is listed in full: {nodes}."
nodes_none:
  - "No enlarged cervical or retropharyngeal lymph node."
  - "There is no adenopathy on either side of the neck."

# Notes that decide nothing. {low} and {high} are small and large numbers.
routine:
  - "Nursing: [slept well|resting|walking on the ward], pulse {high}, [no concerns|call bell in reach|family visited]."
  - "Ward round by the [day|night] team: [comfortable|settled|in good spirits], heart rate {high}, observations [routine|as charted]."
  - "Dietitian: weight {high} kg. Advised [small frequent meals|more protein|oral supplements]; review in {low} weeks."
  - "Nutrition service saw the patient, who weighs {high} kg, and discussed [snacks|fluids|energy-dense food] for {low} minutes."
  - "Appointment [moved|confirmed|booked] by telephone; [transport|an interpreter|parking] arranged for clinic {low}."
  - "Front desk: [address|insurance details|next of kin] updated, and a reminder sent for room {low}."
  - "Pharmacy: [paracetamol|saline spray|vitamin D|emollient] supplied for {low} weeks; no interactions found."
  - "Medicines reconciled by the dispensary; repeat of [antacid|laxative|eye drops] issued, {high} doses."
  - "Dental check: {low} fillings, [gums healthy|scaling done]; fluoride [trays|toothpaste] advised."
  - "The hygienist [polished|examined] the teeth and will recall in {low} months."
  - "Social work: discussed [sick leave|travel costs|child care]; form {high} [sent|signed]."
  - "Welfare adviser helped with [a benefit claim|an employer's letter|lodging], reference {high}."
  - "Physiotherapy: [jaw|shoulder|balance] exercises taught, {low} repetitions twice daily."
  - "Rehabilitation session of {high} minutes on [posture|walking|stretching]; coped [well|fairly well]."
  - "Counselling: [worried about work|sleeping better|coping well]; distress score {low} of 10."
  - "Support group attended with {low} others; talked about [family|money|staying active]."
misleading:
  - "Family history: [an uncle|a cousin|a neighbour] had nasopharyngeal cancer that reached the skull base and neck nodes, treated with chemotherapy {low} years ago."
  - "The patient mentions [a brother|a colleague|an aunt] whose postnasal tumour spread to the liver and who needed a PD-1 drug for {low} months."
  - "Leaflet {high} given: cisplatin can cause hearing loss, neuropathy and a low creatinine clearance. General information only."
  - "Education class {low} covered how platinum drugs may harm kidneys, ears and nerves; nothing in it is specific to this patient."
  - "Teaching sheet {high}: ring the unit for fever, mouth ulcers or bleeding, as neutrophils and platelets can fall on treatment."
  - "Hotline card {low} issued, listing side effects to watch for: low counts, chills, a sore mouth."
  - "The patient's [father|mother] has kidney failure, with a creatinine clearance of 2{low} mL/min, and needs lifts to dialysis."
  - "Cares for [a spouse|a parent] who is deaf and has renal disease (CrCl 1{low} mL/min)."
  - "Old records received: MRI of the [knee|lumbar spine] {low} years ago showed wear and no mass."
  - "Archive search found [an ankle|a shoulder] scan from {low} years back, reported as a sprain without any lesion."
  - "Asked what a biopsy, immunohistochemistry and EBV DNA are for; explained in general terms for {low} minutes."
  - "Wanted to know how doctors judge stage, nodes and response on scans; booklet {high} handed over."
  - "Insurer asks whether PET-CT for distant metastasis and follow-up MRI are covered; query {high} passed on."
  - "Billing office needs codes for whole-body staging and pathology stains, ticket {high}."
old_result:
  - "Health check, years before this illness: creatinine clearance {clearance} mL/min, neutrophils {neutrophils} x10^9/L, platelets {platelets} x10^9/L."
  - "Historic employment screen: CrCl {clearance} mL/min, ANC {neutrophils} and PLT {platelets} x10^9/L."
