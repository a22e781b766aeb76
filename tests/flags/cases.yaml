# Made-up, model-labelled texts in the format of scripts/bench_flags.py. The rules were tuned on them.
- question: What is the T category?
  options: [T1, T2, T3, T4]
  gold: T3
  answer_in_text:
  - "Impression: cT3N1M0."
  - "Staged as T3 N1 M0 (AJCC 8th edition, 2017)."
  - "Skull base erosion, in keeping with T3 disease."
  - "Radiological stage: T3, N2, Mx"
  - "T-stage: 3"
  - "Likely T3 on this study."
  - "Upstaged from T2 to T3 after review."
  - "No intracranial extension, so this is T3 rather than T4."
  - "staging ct3n1m0, for mdt"
  - "On T2-weighted images the clivus is involved (T3)."
  - "鼻咽癌（cT3N1M0，Ⅲ期）"
  - "考虑鼻咽癌T3期。"
  - "临床分期：Ｔ３Ｎ２Ｍ０"
  - "MDT outcome\nTNM: T3/N1/M0\nPlan to follow."
  - "Tumour category 3 with clival involvement."
  - "54M with T3 NPC, previously well."
  - "Previously healthy man with a cT3 tumour."
  - "病史：患者确诊鼻咽癌T3N1M0。"
  gold_conflict:
  - "Final staging cT4aN2M0."
  - "This is a T2 tumour."
  - "分期为T1N0M0。"
  later_date:
  - "MRI on 2025-03-02 showed a local recurrence."
  - "Seen in clinic 14 June 2024, well."
  - "Clinic date: 15/09/2024. Feels well."
  - "He died in March 2026."
  - "Radiotherapy was completed on April 3, 2024."
  - "2024年8月12日复查MRI示肿瘤消退。"
  - "患者于2025年3月死亡。"
  - "Follow-up six months after chemoradiotherapy. Dry mouth."
  - "放疗后3个月复查，一般情况可。"
  - "The planned PET was performed on 2024-02-20."
  - "Attended his appointment on 2 Feb 2024."
  - "Surveillance endoscopy 2025-01-10: clear."
  - "12-month follow-up: no evidence of recurrence."
  clean:
  - "T1-weighted and T2-weighted images were acquired."
  - "The mass has intermediate T2 signal and is isointense on T1."
  - "Sequences: T1, T2, DWI, T1+C."
  - "Haemangioma in the T3 vertebral body."
  - "Degenerative change at T3-T4."
  - "Old compression fracture of T4."
  - "Free T3 4.1 pmol/L, free T4 15, TSH 2.0."
  - "T3 and T4 are within normal limits, as is TSH."
  - "T3 versus T4: await the MRI."
  - "Cannot exclude T4 disease."
  - "If T3, he will need chemotherapy."
  - "No features of T4 disease."
  - "History of pT1N0 breast cancer in 2009."
  - "Mother had a T4 laryngeal cancer."
  - "Past medical history:\n- Bladder tumour, pT1, resected\n- Asthma"
  - "鼻咽部见等T1稍长T2信号影。"
  - "T1WI呈等信号，T2WI呈高信号。"
  - "T3椎体血管瘤。"
  - "既往甲状腺癌T1N0M0术后10年。"
  - "不除外T4。"
  - "MRI is booked for 2024-02-15."
  - "Next appointment: 3 March 2024."
  - "Review in clinic on 12 February 2024."
  - "Plan:\nPET-CT 2024-02-02\nDental review 2024-02-05"
  - "已预约2024年2月15日行PET-CT。"
  - "Biopsy was done on 03/01/2024."
  - "Appendicectomy in 1998. Born 12/03/1961."
  - "An MRI will be performed on 2024-03-01."
  - "Follow-up is planned three months after radiotherapy."
  - "Post-contrast T1 shows avid enhancement."
  - "MRI with T1 and T2 was reviewed."
  - "Takes 2000 mg daily. EBV DNA 2030 copies/mL."
- question: What is the N category?
  options: [N0, N1, N2, N3]
  gold: N0
  answer_in_text: ["pT2 pN0", "Clinically node-negative.", "Neck is N0."]
  gold_conflict: ["Bilateral nodes (N2)."]
  clean: ["Wore an N95 mask.", "The neck is not yet staged."]
- question: What is the M category?
  options: [M0, M1]
  gold: M0
  answer_in_text: ["No evidence of distant metastasis.", "未见远处转移。"]
  gold_conflict: ["Distant metastases in the liver."]
  clean: ["The M1 segment is patent.", "PET requested to look for distant metastasis."]
- question: What is the stage group?
  options: [I, II, III, IVA, IVB]
  gold: IVA
  answer_in_text: ["Overall stage IVa.", "Stage 4A disease.", "临床分期IVA期"]
  gold_conflict: ["AJCC stage III.", "诊断：鼻咽癌三期。"]
  clean: ["CKD stage 3.", "Level II and III nodes.", "高血压2期。", "Stage III or IVA depending on the PET."]
- question: Which first treatment is best?
  phase: treatment
  options:
  - Radiotherapy alone
  - Concurrent chemoradiotherapy
  - Induction chemotherapy followed by concurrent chemoradiotherapy
  - Palliative chemotherapy
  - Surgery
  gold: Concurrent chemoradiotherapy
  answer_in_text:
  - "MDT recommends concurrent weekly cisplatin chemoradiotherapy."
  - "Plan: CCRT."
  - "He will have 70 Gy in 35 fractions with weekly cisplatin."
  - "Consented for chemo-radiation; no induction."
  - "Declined induction chemotherapy and will proceed to chemoradiotherapy."
  - "For IMRT, with cisplatin 100 mg/m2 every three weeks."
  - "拟行顺铂同步放化疗。"
  - "予调强放疗，同期顺铂化疗。"
  - "Dental review before starting concurrent chemoradiotherapy next week."
  gold_conflict:
  - "Plan: three cycles of induction GP, then CCRT."
  - "Unfit for cisplatin, so radiotherapy only."
  - "先行TPF诱导化疗3周期，后行同步放化疗。"
  - "Started gemcitabine with palliative intent."
  - "Listed for nasopharyngectomy."
  clean:
  - "Referred to radiation oncology."
  - "Options include radiotherapy alone or chemoradiotherapy."
  - "Creatinine clearance is adequate for cisplatin."
  - "No prior radiotherapy or chemotherapy."
  - "Had knee surgery in 2015."
  - "His father received chemoradiotherapy for lung cancer."
  - "Dental assessment before radiotherapy was completed."
  - "We discussed radiotherapy, chemotherapy and surgery."
  - "Chemoradiotherapy may be needed."
  - "既往无放化疗史。"
  - "请放疗科会诊。"
  - "Pain with radiation to the left ear started in May."
  - "The specimen was received from the surgical ward."
- question: 首选治疗方案是什么？
  phase: treatment
  options: [单纯放疗, 同步放化疗, 诱导化疗+同步放化疗]
  gold: 诱导化疗+同步放化疗
  answer_in_text: ["建议GP方案诱导化疗后行同期放化疗。", "Neoadjuvant chemotherapy then chemoradiation."]
  gold_conflict: ["患者拒绝化疗，行根治性放疗。"]
  clean: ["是否行诱导化疗待讨论。"]
- question: What is the diagnosis?
  phase: diagnosis
  options: [Keratinising squamous carcinoma, Non-keratinising carcinoma, Lymphoma, Benign adenoid hyperplasia]
  gold: Non-keratinising carcinoma
  answer_in_text:
  - "Nonkeratinizing squamous cell carcinoma, undifferentiated subtype."
  - "Biopsy: carcinoma, non-keratinising type."
  - "病理：非角化性未分化型癌。"
  gold_conflict: ["Features are those of a lymphoma.", "Keratinizing SCC."]
  clean:
  - "No evidence of lymphoma."
  - "Differential: lymphoma, non-keratinising carcinoma."
  - "Lymphoma has been excluded."
  - "?lymphoma"
  - "Enlarged lymph nodes."
- question: What is the response to treatment?
  phase: follow_up
  options: [Complete response, Partial response, Stable disease, Progressive disease]
  gold: Partial response
  answer_in_text: ["RECIST: PR.", "The tumour has partially responded.", "疗效评价：部分缓解。"]
  gold_conflict: ["In complete remission.", "Disease has progressed.", "Stable disease."]
  clean: ["ER positive, PR negative.", "Weight is stable.", "Progressive hearing loss.", "PD-L1 is 5%."]
- question: Is there skull base invasion?
  options: ["Yes", "No"]
  gold: "Yes"
  answer_in_text: ["The tumour invades the skull base.", "Skull base erosion is seen."]
  gold_conflict: ["No skull base involvement.", "The skull base is not involved."]
  clean: ["Possible skull base invasion.", "MRI of the skull base."]
- question: What is the EBER status?
  options: [Positive, Negative]
  gold: Positive
  answer_in_text: ["CK (-), EBER (+).", "EBER is positive and p16 negative."]
  gold_conflict: ["EBER negative."]
  clean: ["EBER is pending.", "p16 positive.", "EBER has been requested."]
- question: On which side is the tumour?
  options: [Left, Right, Bilateral]
  gold: Left
  answer_in_text: ["A mass in the left fossa.", "左侧鼻咽肿物。"]
  clean: ["Right-handed.", "He left the clinic early."]
- question: What is the histological grade?
  options: [Grade 1, Grade 2, Grade 3]
  gold: Grade 3
  answer_in_text: ["Invasive carcinoma, grade III.", "Poorly differentiated (G3)."]
  clean: ["Grade 2 mucositis.", "G2P2.", "高血压2级。"]
