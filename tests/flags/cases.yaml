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
- question: Based on the MRI, what is the clinical T stage of the primary tumour?
  options: [T1, T2, T3, T4]
  gold: T2
  answer_in_text:
  - "FINDINGS: 3.1 cm mass, hyperintense on T2, extending to the parapharyngeal fat.\nCONCLUSION: Appearances are of a T2 N1 nasopharyngeal primary."
  - "Tumour board staged this as T2b."
  - "TNM (8th ed.) = cT2 cN0 cM0"
  - "Parapharyngeal extension makes this T2."
  - "mrT2N0 mid-rectal tumour, CRM clear."
  - "Dx: NPC T2N2M0 stage III, EBV+"
  - "Local extent corresponds to category T2."
  - "Stage: cT2, N1, M0 - no skull base invasion."
  - "No skull base erosion and the tumour is therefore staged T2."
  - "影像分期考虑为T2N1Mx。"
  - "诊断：鼻咽非角化性癌 T2 N2 M0 III期（AJCC第8版）"
  - "肿瘤侵犯咽旁间隙，符合T2。"
  - "| T stage | T2 |"
  - "The lesion is best classified as T 2."
  - "cT2N0M0 - nodes were assessed for size."
  - "Referred with a 3 month history of epistaxis, found to have a cT2N1 tumour."
  - "cT2N1M0 NPC, may need a feeding tube."
  gold_conflict:
  - "Outside hospital staged him cT3N0."
  - "Intracranial extension - T4."
  - "鼻咽癌T3N2M0，拟行放疗。"
  later_date:
  - "Restaging PET (18 Nov 2024): complete metabolic response."
  - "Date of service: 07/22/2024\nDoing well."
  - "Last contact 2026/05/01, alive without disease."
  - "Relapsed in the liver in 2025."
  - "Finished radiotherapy on 28.03.2024 with grade 2 mucositis."
  - "Electronically signed 2024-02-14 09:31"
  - "随访至2025年6月，未见复发。"
  - "2024-04-10 放疗结束。"
  - "Two years after completing treatment he remains disease-free."
  - "Follow-up visit, 10 October 2024: no sign of recurrence; next review in six months."
  - "Started cisplatin on Feb 5th, 2024."
  - "Post-treatment MRI shows the mass has resolved."
  - "治疗结束后半年，复查未见异常。"
  clean:
  - "TECHNIQUE: Axial T1, axial T2 FS, coronal STIR and post-gadolinium T1."
  - "The lesion is T2 hyperintense and T1 hypointense."
  - "T2 shine-through is noted."
  - "Low on T1 and high on T2."
  - "Sclerotic focus in T2."
  - "Lytic lesion at T4 with no cord compression."
  - "The field extends from the skull base to T2."
  - "T4 12.1, TSH 3.2"
  - "Levothyroxine for low T4."
  - "Staging MRI with T1- and T2-weighted sequences."
  - "Staging is incomplete; T stage to be determined."
  - "T2DM on metformin."
  - "Type 2 diabetes (T2D)."
  - "Prostate cancer (T1c, 2012), in remission."
  - "The T2 images are degraded by motion."
  - "Too early to say whether this is T2."
  - "T2WI压脂序列呈高信号，增强T1明显强化。"
  - "病灶T1低信号，T2高信号。"
  - "胸椎T2、T3未见异常。"
  - "甲状腺功能：T3、T4正常。"
  - "Radiotherapy planning CT on 5 Feb 2024."
  - "We will see him again on 2024-02-20 with the results."
  - "Follow-up: 15 March 2024."
  - "Dental clearance was arranged for 30 January 2024."
  - "He was given a date of 2 February 2024 for his PET."
  - "Insurance valid through 12/2026."
  - "Daughter's wedding is in June 2024."
  - "定于2024年2月1日开始放疗。"
  - "2024-02-20门诊复诊。"
  - "MRI performed 12 January 2024, compared with 3 May 2022."
  - "Accession 2024-118-22. Lot 12/2025."
- question: What treatment should the patient receive?
  phase: treatment
  options: [Radiotherapy alone, Concurrent chemoradiotherapy with cisplatin, Induction chemotherapy then chemoradiotherapy, Best supportive care]
  gold: Induction chemotherapy then chemoradiotherapy
  answer_in_text:
  - "Board decision: gemcitabine/cisplatin induction x3 followed by cisplatin-RT."
  - "He is to have neoadjuvant TPF before definitive CRT."
  - "Three cycles of gem-cis first, then radiotherapy with weekly cisplatin."
  - "Plan: IC + CCRT"
  - "Upfront chemotherapy followed by chemoradiation was agreed."
  - "Cycle 1 of induction chemotherapy starts on Monday. Chemoradiotherapy will follow."
  - "治疗计划：新辅助化疗2程后行根治性同期放化疗。"
  - "经MDT讨论，先诱导化疗，再同步放化疗。"
  gold_conflict:
  - "Agreed plan is definitive IMRT without chemotherapy."
  - "Will treat with radiation and concomitant cisplatin."
  - "She chose comfort care only."
  - "予最佳支持治疗。"
  - "Recommend chemoradiotherapy."
  clean:
  - "Treatment has not been decided."
  - "Audiogram as a baseline for cisplatin."
  - "He has a supportive family and gives good care to his wife."
  - "Radiation dose for this CT was 12 mGy."
  - "Never had radiation treatment."
  - "Chemotherapy for testicular cancer 20 years ago."
  - "Explained that treatment usually involves radiotherapy, with or without chemotherapy."
  - "Induction of anaesthesia was uneventful."
  - "To be discussed at the MDT: induction chemotherapy or upfront chemoradiotherapy."
  - "放化疗前评估：心肺功能正常。"
  - "无放化疗禁忌。"
- question: What is the pathological diagnosis?
  phase: diagnosis
  options: [Adenocarcinoma, Squamous cell carcinoma, Small cell carcinoma, Granulomatous inflammation]
  gold: Adenocarcinoma
  answer_in_text: ["Core biopsy: invasive adenocarcinoma, acinar pattern.", "Known lung adenoca, for staging.", "病理示肺腺癌。", "Consistent with adenocarcinoma; no squamous differentiation."]
  gold_conflict: ["Poorly differentiated SCC.", "Necrotising granulomatous inflammation.", "活检：鳞癌。"]
  clean: ["Small nodule; carcinoma is not excluded.", "A small effusion in a man with known carcinoma.", "Basal cell carcinoma of the nose excised in 2016.", "Squamous metaplasia only.", "Negative for adenocarcinoma."]
- question: 该患者的N分期是？
  options: [N0, N1, N2, N3]
  gold: N2
  answer_in_text: ["双颈淋巴结转移（N2）。", "cT3N2M0", "Nodal stage N2."]
  gold_conflict: ["分期：T2N3M0 IVa期"]
  clean: ["双颈见多发淋巴结。", "N分期待定。"]
- question: What is the clinical T category (AJCC 8)?
  options: [T1, T2, T3, T4a, T4b]
  gold: T4a
  answer_in_text:
  - "Supraglottic SCC, through thyroid cartilage, T4a N2b M0."
  - "SUMMARY: locally advanced (cT4aN1) laryngeal tumour."
  - "Radiologically this amounts to T4a disease."
  - "Primary tumour: T4a\nRegional nodes: N1"
  - "Dear colleague, thank you for seeing this man with a T4a larynx."
  - "No distant disease. Final stage T4aN0M0."
  - "Cartilage destruction upstages the lesion to T4a."
  - "喉癌（声门上型，T4aN1M0）"
  - "术前分期 cT4a N0 M0。"
  - "There is no doubt that this is T4a."
  - "ASSESSMENT: 61yo M w/ cT4aN2cM0 SCC, PS 1."
  - "Prior imaging was reviewed and the tumour is cT4a."
  gold_conflict:
  - "Fixed cord; T3 glottic carcinoma."
  - "Carotid encasement (T4b), unresectable."
  - "入院诊断：喉癌 T2N0M0"
  later_date:
  - "Laryngectomy 14/02/2024, uneventful recovery."
  - "CT neck 9 Sept 2024: no residual tumour."
  - "Discharged home on 2024-02-27."
  - "Lost to follow-up after December 2025."
  - "Report date: 05-Mar-2024"
  - "于2024年3月5日行全喉切除术。"
  - "He is now 18 months out from surgery and doing well."
  - "Pathology from the resection (2024-02-16) confirmed clear margins."
  - "2025.1.8复查CT：肺转移。"
  clean:
  - "MRI: the tumour is intermediate on T2 with restricted diffusion."
  - "Anterior wedging of T3."
  - "C7-T1 spondylosis."
  - "Not T4b, as the carotid is free."
  - "T3 level is low, consistent with sick euthyroid."
  - "Unclear whether T3 or T4a."
  - "Surgery is scheduled for 14/02/2024."
  - "CT chest to be done on 26 Jan 2024."
  - "Pre-assessment clinic 1 February 2024 at 10:00."
  - "Quit smoking in 2019. Hoarse since October 2023."
  - "Brother treated for T2 tongue cancer."
  - "下次复诊时间：2024年2月8日。"
  - "T1、T2均呈等信号。"
  - "Sick note issued to 31 March 2024."
  - "Two weeks after his dental surgery he noticed hoarseness."
  - "T1 post-gad images show enhancement."
- question: Which primary treatment is most appropriate?
  phase: treatment
  options: [Surgery followed by adjuvant radiotherapy, Definitive chemoradiotherapy, Radiotherapy alone, Palliative systemic therapy]
  gold: Surgery followed by adjuvant radiotherapy
  answer_in_text:
  - "MDT: total laryngectomy with post-operative RT."
  - "Plan is for resection and neck dissection, then radiotherapy."
  - "Consented for surgery; adjuvant radiation to follow."
  - "拟行手术切除，术后辅助放疗。"
  - "Primary surgery + PORT recommended."
  gold_conflict:
  - "He prefers organ preservation and will start cisplatin with radiotherapy."
  - "For pembrolizumab with palliative intent."
  - "决定行根治性同步放化疗。"
  - "Will receive 70 Gy radiotherapy as a single modality."
  clean:
  - "Surgical history: hernia repair."
  - "Anaesthetic review: fit for surgery."
  - "Seen by the radiotherapy team, who will write."
  - "Treatment choices were explained, including surgery and chemoradiotherapy."
  - "Port inserted without complication."
  - "否认手术外伤史。"
- question: What is the overall stage?
  options: [Stage I, Stage II, Stage III, Stage IV]
  gold: Stage III
  answer_in_text: ["Stage IIIB NSCLC.", "This is stage three disease.", "cT3N1M0, stage group III", "肺癌IIIA期", "Clinical stage: III (T3 N1 M0)"]
  gold_conflict: ["Metastatic (stage IV) disease.", "分期：Ⅱ期"]
  clean: ["At this stage I would await the PET.", "Stage 2 pressure sore.", "GOLD stage II COPD.", "Enrolled in a phase III trial.", "参加III期临床试验。", "Early-stage dementia."]
- question: What is the clinical T category of the primary tumour (AJCC 8th edition)?
  options: [T1, T2, T3, T4]
  gold: T3
  answer_in_text:
  - "Dear Dr Shah, I saw Mrs K today. She has no weight loss and her scans show a T3 tumour of the larynx with a fixed left cord. We will discuss her on Friday."
  clean:
  - "Pre-assessment. Pacemaker, next check due June 2024. Driving licence valid until 2026. Surgery date 06/02/2024 confirmed with patient."
- question: What is the N category?
  options: [N0, N1, N2, N3]
  gold: N2
  clean:
  - "Admitted to ward N2, bed 14. Respiratory swab negative for H1N1. Staff wore N95 masks."
  - "Indication: lung mass, ?N2. Technique: FDG PET-CT from skull base to thighs. Report to follow."
- question: What is the overall clinical stage?
  options: [Stage I, Stage II, Stage III, Stage IV]
  gold: Stage III
  answer_in_text:
  - "Gynae MDT: FIGO IIIC1 cervical cancer. Refer to clinical oncology."
  - "Problem list: 1. NSCLC, cT2N2M0 (IIIA). 2. COPD, GOLD stage II. 3. CKD stage 3."
  - "右乳浸润性导管癌，临床分期IIIA，Luminal B型。"
  clean:
  - "At this stage I do not think that we need a brain MRI. We will see her with the PET result."
- question: What is the most likely diagnosis?
  phase: diagnosis
  options: [Lung adenocarcinoma, Squamous cell carcinoma of the lung, Small cell lung cancer, Pulmonary tuberculosis]
  gold: Lung adenocarcinoma
  answer_in_text:
  - "CT-guided core biopsy, right upper lobe: invasive adenocarcinoma, acinar pattern. TTF-1 positive, p40 negative."
  - "Cytology, pleural fluid: malignant cells present, consistent with adenocarcinoma of pulmonary origin."
  - "58F never-smoker with EGFR-mutant adenoCa of the left lung, here to discuss results."
  - "Problem: LUAD, KRAS G12C. PD-L1 60%. Seen with son."
  - "病理诊断：（右肺上叶穿刺）浸润性腺癌，腺泡型为主。免疫组化：TTF-1(+)，P40(-)。"
  - "Bronchial biopsy shows non-small cell carcinoma, favour adenocarcinoma. No features of small cell carcinoma."
  gold_conflict:
  - "Bronchial biopsy: keratinising squamous cell carcinoma. p40 diffusely positive."
  - "MDT outcome: biopsy-proven SCLC, limited stage. Urgent oncology referral."
  - "支气管镜活检病理：（左主支气管）小细胞癌。Ki-67约90%。"
  clean:
  - "PMH: prostate adenocarcinoma (prostatectomy 2016), squamous cell carcinoma of the scalp excised 2020. New lung nodule on CT."
  - "Tumour markers: CEA 18, squamous cell carcinoma antigen 0.9, NSE 12. Full blood count normal."
- question: What is the histological diagnosis?
  phase: diagnosis
  gold: hepatocellular carcinoma
  answer_in_text:
  - "Liver MRI: 4.2 cm segment VII lesion with arterial enhancement and washout, LR-5, diagnostic of HCC."
  - "肝穿刺病理：肝细胞癌，中分化。周围肝组织呈结节性肝硬化。"
  clean:
  - "Hepatitis B cirrhosis, on six-monthly ultrasound for hepatocellular carcinoma surveillance. New 3 cm lesion. AFP 420."
- question: Which treatment should this patient receive first?
  phase: treatment
  options: [Surgery, Radiotherapy alone, Concurrent chemoradiotherapy, Induction chemotherapy followed by chemoradiotherapy, Best supportive care]
  gold: Concurrent chemoradiotherapy
  answer_in_text:
  - "We talked through the options and she has agreed to go ahead with combined chemotherapy and radiation, given at the same time over six weeks."
  - "诊疗计划：排除禁忌后行根治性同步放化疗，顺铂每周方案。"
  clean:
  - "Referred by Dr Lee, Department of Head and Neck Surgery. Copy to: Radiotherapy bookings, GP."
  - "请放疗科、胸外科会诊，评估下一步治疗。目前予止痛、营养支持治疗。"
- question: What is the response to treatment by RECIST 1.1?
  phase: response
  options: [Complete response, Partial response, Stable disease, Progressive disease]
  gold: Partial response
  clean:
  - "Cycle 4 given. Clinically stable. Will continue until disease progression or unacceptable toxicity. CT to assess response is booked for 2 Feb 2024."
  - "Pain has responded partially to morphine. Coronary disease is stable. No PR bleeding."
  - "免疫组化：ER(+)，PR(+)，HER2(-)。血Cr 68 μmol/L。患者咳嗽症状部分缓解，生命体征平稳。"
  - "患者第3周期化疗后，一般情况稳定，拟下周复查CT评估疗效。"
- question: Give the T stage of this breast cancer.
  options: [T1, T2, T3, T4]
  gold: T2
  answer_in_text:
  - "Tumor board: no contraindication to breast conservation for this cT2 triple-negative cancer."
  later_date:
  - "S/p left mastectomy 2/27/24. Drain removed, wound clean."
  - "2024年4月至2024年7月予AC-T方案化疗8周期，过程顺利。"
- question: Which nodal stage applies?
  options: [N0, N1, N2, N3]
  gold: N0
  answer_in_text:
  - "MDT: PET shows no nodal or distant disease, T1bN0M0, suitable for SABR."
- question: What is the stage group?
  options: [I, II, III, IV]
  gold: IV
  answer_in_text:
  - "Dx: DLBCL, Lugano IV, IPI 4. Echo normal."
- question: What is the diagnosis?
  phase: diagnosis
  options: [Nasopharyngeal carcinoma, Diffuse large B-cell lymphoma, Adenoid cystic carcinoma, Lymphoid hyperplasia]
  gold: Nasopharyngeal carcinoma
  answer_in_text:
  - "45M with newly diagnosed NPC referred for staging."
  - "Biopsy confirms carcinoma of the nasopharynx. There is no evidence of lymphoma."
  - "（鼻咽部）活检：非角化性未分化型癌，EBER(+)，符合鼻咽癌。"
  gold_conflict:
  - "Histology: sheets of large CD20-positive cells. Diagnosis: DLBCL, non-germinal centre type."
- question: What is the best initial management?
  phase: treatment
  options: [Upfront surgical resection, Neoadjuvant chemotherapy, Stereotactic body radiotherapy, Active surveillance, Palliative immunotherapy]
  gold: Neoadjuvant chemotherapy
  answer_in_text:
  - "Upper GI MDT: for 4 cycles of pre-operative FLOT, then restage and gastrectomy."
  - "I have recommended chemotherapy before surgery to shrink the tumour, and she agrees."
  - "经讨论，建议先行新辅助化疗2-4周期后再评估手术。"
  gold_conflict:
  - "Outcome: medically inoperable. SABR 54 Gy in 3 fractions agreed."
- question: How has the tumour responded?
  phase: response
  options: [CR, PR, SD, PD]
  gold: PD
  answer_in_text:
  - "Unfortunately her cancer has progressed on pembrolizumab. We discussed second-line options."
  clean:
  - "Morphine CR 30 mg bd. Cr 92. PR exam normal. Scan next week."
- question: Based on the available imaging, what is the T classification?
  options: [T1, T2, T3, T4]
  gold: T4
  answer_in_text:
  - "Mr Li is a 62 year old man with a history of hypertension who was found to have a T4N2 nasopharyngeal carcinoma."
  - "Invasion of the cavernous sinus upgrades the primary from T3 to T4."
  - "病史摘要：男，58岁，确诊食管鳞癌1周，cT4bN1M0。"
  later_date:
  - "Radiation oncology completion note. Treatment dates: 02/05/2024 - 03/22/2024. Total dose 70 Gy."
  - "Cycle 3 of cisplatin administered 18 March 2024 without incident."
  - "PEG removed 12 June 2024. Eating a soft diet."
  - "2024-03-18 查房记录：患者放疗第20次，口腔黏膜炎2级。"
  - "患者2024.5.10复查鼻咽镜：黏膜光滑。"
  - "Now three years on from his radiotherapy, with xerostomia but no sign of disease."
  - "Repeat MRI on 14 May 2024 demonstrated complete resolution."
  - "Biopsy of the neck node on 2 April 2024 grew nothing and contained viable tumour."
  clean:
  - "Dietitian: weight 61 kg, down 4 kg since November 2023. Review date: 5 February 2024."
  - "Dental: two extractions done 15/01/2024. Radiotherapy start date 12/02/2024. Fluoride trays supplied."
  - "The T2 appearances are nonspecific. There is no T1 shortening to suggest haemorrhage."
- question: What is the AJCC stage group?
  options: [Stage I, Stage II, Stage III, Stage IVA, Stage IVB]
  gold: Stage II
  answer_in_text:
  - "Final: pT2 N0 M0, stage II clear cell renal cell carcinoma."
  clean:
  - "A two-stage hepatectomy was mentioned in the referral. AKI stage 1 has resolved."
  - "肝脏增强CT：动脉期强化，门脉期及延迟期减退。三期增强扫描未见其他病灶。"
- question: Which diagnosis best fits the findings?
  phase: diagnosis
  options: [Pancreatic ductal adenocarcinoma, Pancreatic neuroendocrine tumour, Autoimmune pancreatitis, Cholangiocarcinoma]
  gold: Pancreatic ductal adenocarcinoma
  answer_in_text:
  - "71M with borderline resectable PDAC, stented last week."
  - "HPB MDT: biopsy-proven adenocarcinoma of the head of the pancreas abutting the SMV."
  - "胰头穿刺病理：导管腺癌，中-低分化。"
  gold_conflict:
  - "FNA: well-differentiated neuroendocrine tumour, Ki-67 2%, synaptophysin positive."
- question: What is the most likely histology of this brain tumour?
  phase: diagnosis
  options: [Glioblastoma, Meningioma, Metastasis, Primary CNS lymphoma, Oligodendroglioma]
  gold: Glioblastoma
  answer_in_text:
  - "Post-op day 2 after debulking of a right temporal GBM."
  - "术后病理：胶质母细胞瘤，WHO 4级。"
  clean:
  - "Differential diagnosis:\n- glioblastoma\n- solitary metastasis\n- abscess"
- question: What is the recommended first-line treatment?
  phase: treatment
  options: [Osimertinib, Platinum doublet chemotherapy, Pembrolizumab monotherapy, Lobectomy, Chemoradiotherapy followed by durvalumab]
  gold: Osimertinib
  answer_in_text:
  - "基因检测示EGFR 21外显子L858R突变，予奥希替尼80mg qd口服。"
  gold_conflict:
  - "Plan: carboplatin and pemetrexed for four cycles."
  clean:
  - "Cataract surgery is planned for the summer. She will see oncology on Monday."
- question: Which management is most appropriate?
  phase: treatment
  options: [Radical prostatectomy, External beam radiotherapy with androgen deprivation, Active surveillance, Androgen deprivation alone]
  gold: External beam radiotherapy with androgen deprivation
  answer_in_text:
  - "He has opted for EBRT 60 Gy/20# with 18 months of ADT."
  - "Plan: bicalutamide then goserelin, and radiotherapy to the prostate in three months."
  - "Uro-oncology MDT advises hormones and radical radiotherapy."
  - "建议根治性放疗联合内分泌治疗。"
- question: What is the best overall response at this assessment?
  phase: response
  options: [Complete response, Partial response, Stable disease, Progressive disease]
  gold: Stable disease
  answer_in_text:
  - "IMPRESSION: Stable pulmonary and hepatic metastases. No new sites of disease."
  - "Restaging CT shows overall disease stability."
  - "4周期后评效SD，继续维持治疗。"
  clean:
  - "The aim of treatment is to keep the disease stable for as long as we can. Scan on Thursday."
  - "Rheumatoid arthritis in complete remission. Parkinson's disease stable on levodopa."
  - "化疗后恶心呕吐，予止吐后完全缓解。血压稳定。"
- question: What should be done about the neutropenia?
  phase: treatment
  options: [Delay chemotherapy until recovery, Stop chemotherapy for good, Pause radiotherapy]
  gold: Delay chemotherapy until recovery
  clean: ["Treatment started today: gemcitabine and cisplatin.", "Radiotherapy began on Monday."]
- question: What is the clinical T category?
  options: [T1, T2, T3, T4]
  gold: T3
  answer_in_text:
  - "The radiologist calls it T3."
  - "Local staging is at least T3."
  - "MDT agreed T3."
  - "A bulky T3 left tonsil cancer."
  - "Radiological T3, node positive."
  - "T3, N1"
  - "The depth of invasion puts it in the T3 category."
  - "Findings meet the criteria for T3."
  - "侵犯颅底，属T3。"
  - "T分期：T3"
  - "提示T3期直肠癌"
  - "评估为T3。"
  - "This represents T3 extension."
- question: What is the clinical N category?
  options: [N0, N1, N2, N3]
  gold: N2
  answer_in_text:
  - "Matted axillary nodes, N2."
  - "Subcarinal N2 nodes are avid."
  - "The axilla is N2."
  - "Nodes: N2"
- question: What is the overall clinical stage?
  options: [Stage I, Stage II, Stage III, Stage IV]
  gold: Stage III
  answer_in_text:
  - "Known IIIA NSCLC."
  - "Findings amount to stage IIIB."
  - "He was diagnosed with stage III."
  - "Stage III, for MDT."
  - "The MDT agreed on stage III."
  - "Gastric cancer, locally advanced, stage III."
  - "Stage at diagnosis: III"
  - "Tumour stage III."
  - "综合判断为III期。"
  - "肺腺癌（右上叶，IIIA期）"
  - "病情已属III期。"
- question: Which treatment should this patient have first?
  phase: treatment
  options: [Lobectomy, Stereotactic radiotherapy, Concurrent chemoradiotherapy, Osimertinib, Best supportive care]
  gold: Concurrent chemoradiotherapy
  answer_in_text:
  - "We discussed the results and agreed on chemoradiotherapy."
  - "The MDT consensus was concurrent chemoradiation."
  - "Chemoradiotherapy starts Monday."
  - "Treatment: concurrent chemoradiotherapy."
  - "Plan: 60 Gy with weekly cisplatin or carboplatin."
  - "We are arranging chemoradiation."
  - "Due to start chemoradiotherapy."
  - "Signed the consent form for chemoradiotherapy."
  - "Management will be chemoradiotherapy."
  - "Discussed at MDT and for chemoradiotherapy."
  - "告知患者将行同步放化疗。"
  - "今日起同步放化疗。"
  - "目前同步放化疗中。"
  - "MDT意见：同步放化疗。"
  gold_conflict:
  - "Listed for right upper lobectomy."
  - "The board favoured SABR."
  - "拟行肺叶切除术。"
  - "Theatre booked for VATS lobectomy."
  later_date:
  - "Review booked for 2 Feb 2024. 7 Jul 2024 - seen on ward round."
  - "嘱2024年2月2日复查。2024年4月7日电话随访，无不适。"
- question: What is the clinical T category?
  options: [T1, T2, T3, T4]
  gold: T2
  answer_in_text:
  - "On balance I would call this T2."
  - "EUS stage uT2."
  - "Her T2 breast primary is palpable."
  - "The scan was reported as T2."
  - "Consistent with a T2 lesion."
  - "He has early disease, T2 at most."
  - "原发肿瘤T2，淋巴结阴性。"
  - "符合T2期改变。"
  - "Radiology have staged the primary T2."
  - "Primary classed as T2."
- question: What is the overall clinical stage?
  options: [Stage I, Stage II, Stage III, Stage IV]
  gold: Stage IV
  answer_in_text:
  - "Liver metastases make this stage IV."
  - "Stage IV (liver, bone)."
  - "Now stage IV."
  - "NSCLC with brain mets - stage IVB."
  - "Peritoneal deposits place her in stage IV."
  - "Restaged as IV."
  - "胃癌伴肝转移（IV期）。"
  - "晚期肺癌，IVB期。"
  - "Given stage IV status, intent is palliative."
- question: Which treatment should this patient have first?
  phase: treatment
  options: [Breast-conserving surgery, Mastectomy, Neoadjuvant chemotherapy, Endocrine therapy alone, Radiotherapy alone]
  gold: Neoadjuvant chemotherapy
  answer_in_text:
  - "Chemotherapy first, then surgery."
  - "Plan\n1. Neoadjuvant chemotherapy\n2. Clip"
  - "PICC placed for neoadjuvant chemotherapy."
  - "She accepts neoadjuvant chemotherapy."
  - "She is going ahead with preoperative chemotherapy."
  - "She needs neoadjuvant chemotherapy."
  - "与家属沟通后同意新辅助化疗。"
  - "新辅助化疗第1周期第1天。"
  - "先做新辅助化疗。"
  - "She was put on neoadjuvant chemotherapy."
  gold_conflict:
  - "She has chosen a mastectomy."
  - "Mastectomy is planned."
  - "Booked for wide local excision."
  - "She had a left mastectomy on Tuesday."
