# Fixed phrases: labels, questions, options and the names of things.
word: {male: man, female: woman, left: left, right: right, cisplatin: cisplatin,
       carboplatin: carboplatin, pet: PET-CT, ct_bone: chest and abdominal CT with bone scan}
label:
  referral: referral
  endoscopy: nasendoscopy
  bloods: blood tests
  ebv: plasma EBV DNA
  histology: biopsy
  stains: biopsy stains
  distant: distant staging
  renal: kidney function
  audiogram: audiogram
  fitness: oncology assessment
  started: treatment
  completed: treatment
  counts: blood tests
  review: clinic review
  clinic: clinic review
  distant_after: distant staging
  neck_biopsy: neck biopsy
  markers: tumour markers
  puncture: spinal fluid
  routine: note
  misleading: note
  old_result: blood tests
scan:
  label: "MRI {station}, {sequence}"
  nasopharynx: nasopharynx
  neck: neck
  t1: T1
  t2: T2
  t1c: contrast T1
  text: "Synthetic axial scan, {width} mm across."
  node: "{side} {level}, {short} mm short axis, {long} mm greatest, {height}"
  retropharyngeal: retropharyngeal
  II: level II
  III: level III
  IV: level IV
  above: above the lower edge of the cricoid
  below: below the lower edge of the cricoid
structure:
  nasopharynx: nasopharynx
  oropharynx: oropharynx
  nasal_cavity: nasal cavity
  parapharyngeal: parapharyngeal space
  medial_pterygoid: medial pterygoid muscle
  lateral_pterygoid: lateral pterygoid muscle
  prevertebral: prevertebral muscle
  clivus: clivus
  skull_base: petrous apex and sphenoid bone
  pterygoid_bone: pterygoid process
  sphenoid_sinus: sphenoid sinus
  cavernous_sinus: cavernous sinus
  intracranial: intracranial space
edition: {"8": the AJCC 8th edition, "9": AJCC version 9}
question:
  workup: "Which tests should be ordered now to confirm the suspected nasopharyngeal cancer and, if confirmed, to stage it? Choose all that apply. Do not repeat a test that is done or pending."
  diagnosis: "Given the biopsy and its stains, what is the diagnosis?"
  t-stage: "From the MRI of the nasopharynx, what is the T category under {edition}?"
  n-stage: "From the MRI of the neck, what is the N category under {edition}?"
  stage-group: "From the MRI and the distant staging, what is the stage group under {edition}?"
  plan: "Given the extent of disease, the EBV DNA and the patient's fitness for cisplatin, which first treatment is best?"
  other-plan: "Given the biopsy and its stains, what is the best next step?"
  toxicity-grade: "From the latest blood tests and review, what is the CTCAE v5.0 grade of the worst current side effect?"
  toxicity-action: "From the latest blood tests and review, what should be done about this side effect?"
  response: "Comparing the new MRI with the baseline, what is the overall response by RECIST 1.1?"
  next-step: "Given the latest MRI and results, what is the next step in follow-up?"
open:
  workup: "Which tests would you order now, and why? Say what is already known, pending or not done."
  diagnosis: "State the diagnosis and the evidence for it. Say what is still pending or not done."
  staging: "Give T, N, M and the stage group under {edition}, with the findings behind each. Say what is still pending or not done."
  treatment: "Recommend the first treatment, with your reasons and precautions. Say what is still pending or not done."
  toxicity: "Name and grade the current side effect by CTCAE v5.0, and say how you would manage it and on what evidence."
  follow_up: "Assess the disease now against the earlier scans, and set out the next steps and the evidence for them."
test:
  biopsy: Endoscopic biopsy of the mass, with EBER
  mri: MRI of the nasopharynx, skull base and neck
  ebv: Plasma EBV DNA level
  bloods: Blood count, liver and kidney tests and LDH
  pet: Whole-body PET-CT
  ct_bone: Chest and abdominal CT with a bone scan
  neck_biopsy: Open surgical biopsy of the neck
  markers: Serum CA 19-9 and CA 125 tumour markers
  puncture: Lumbar puncture with cytology of the spinal fluid
diagnosis:
  non_keratinising: Non-keratinising carcinoma
  keratinising: Keratinising squamous carcinoma
  nk_t_lymphoma: Extranodal NK/T-cell lymphoma
  b_lymphoma: Diffuse large B-cell lymphoma
  tuberculosis: Nasopharyngeal tuberculosis
  hyperplasia: Benign adenoid hyperplasia
stage: {name: "Stage {stage}"}
plan:
  radiotherapy: Radiotherapy alone, 70 Gy by IMRT, with no chemotherapy
  concurrent: "Radiotherapy with concurrent {platinum}, and no other chemotherapy"
  induction: "Induction gemcitabine and {platinum}, then radiotherapy with {platinum}"
  adjuvant: "Radiotherapy with {platinum}, then adjuvant {platinum} and fluorouracil"
  systemic: "Gemcitabine, {platinum} and a PD-1 inhibitor for up to six cycles"
  surgery: Primary nasopharyngectomy with dissection of both sides of the neck
given:
  radiotherapy: radiotherapy
  concurrent: "chemoradiotherapy with {platinum}"
  induction: "induction gemcitabine and {platinum}"
  adjuvant: "chemoradiotherapy with {platinum}"
  systemic: "gemcitabine, {platinum} and toripalimab"
  surgery: surgery
other_plan:
  haematology: Refer for lymphoma staging and therapy
  antituberculous: Start antituberculous drug treatment
  observe: Reassure, and treat the symptoms only
  chemoradiotherapy: Start chemoradiotherapy for carcinoma
  surgery: Resect the nasopharynx and dissect the neck
grade: {"1": Grade 1, "2": Grade 2, "3": Grade 3, "4": Grade 4}
action:
  continue: Continue on schedule, with simple supportive care
  hold: Delay chemotherapy until recovery, then the same dose
  reduce: Delay chemotherapy until recovery, then a lower dose
  transfuse: Transfuse red cells and look for a source of bleeding
  hydrate: Hold cisplatin, give fluids and recheck the kidneys
  antibiotics: Take cultures and give intravenous antibiotics at once
  opioids: Give opioids and nutritional support; continue radiotherapy
  pause: Pause radiotherapy and admit for emergency care
  abandon: Stop all cancer treatment for good
response: {CR: Complete response, PR: Partial response, SD: Stable disease, PD: Progressive disease}
next_step:
  surveillance: Routine surveillance, with thyroid function tests
  biopsy_primary: Restage and biopsy the nasopharynx, to plan salvage
  biopsy_node: Restage and sample the neck node, to plan neck surgery
  search: Endoscopy and whole-body imaging to seek hidden relapse
  maintenance: Continue with a PD-1 inhibitor as maintenance
  second_line: Change to second-line systemic treatment now
  discharge: Discharge, with no further visits, scans or blood tests
  reirradiate: Irradiate again at once, with no further tests
