# The Chinese phrases of terms.en.yaml, under the same names.
word: {male: 男, female: 女, left: 左, right: 右, cisplatin: 顺铂, carboplatin: 卡铂, pet: PET-CT,
       ct_bone: 胸腹部CT及骨扫描}
label:
  referral: 转诊记录
  endoscopy: 鼻咽镜
  bloods: 血液检查
  ebv: 血浆EBV DNA
  histology: 活检
  stains: 活检染色
  distant: 远处分期检查
  neck_biopsy: 颈部活检
  markers: 肿瘤标志物
  puncture: 脑脊液
  renal: 肾功能
  audiogram: 听力图
  fitness: 肿瘤科评估
  started: 治疗
  completed: 治疗
  counts: 血液检查
  review: 复诊
  clinic: 复诊
  distant_after: 远处分期检查
  routine: 记录
  misleading: 记录
  old_result: 血液检查
scan:
  label: "{station}MRI，{sequence}"
  nasopharynx: 鼻咽
  neck: 颈部
  t1: T1
  t2: T2
  t1c: 增强T1
  text: "合成轴位图像，视野{width} mm。"
  node: "{side}侧{level}（短径{short} mm，最大径{long} mm，{height}）"
  retropharyngeal: 咽后
  II: II区
  III: III区
  IV: IV区
  above: 环状软骨下缘以上
  below: 环状软骨下缘以下
structure:
  nasopharynx: 鼻咽
  oropharynx: 口咽
  nasal_cavity: 鼻腔
  parapharyngeal: 咽旁间隙
  medial_pterygoid: 翼内肌
  lateral_pterygoid: 翼外肌
  prevertebral: 椎前肌
  clivus: 斜坡
  skull_base: 岩尖及蝶骨
  pterygoid_bone: 翼突
  sphenoid_sinus: 蝶窦
  cavernous_sinus: 海绵窦
  intracranial: 颅内
edition: {"8": AJCC第8版, "9": AJCC第9版}
question:
  workup: "为确诊疑似鼻咽癌并在确诊后分期，现在应开具哪些检查？选出所有正确项，已完成或待回报的检查不要重复。"
  diagnosis: "根据活检及其染色结果，诊断是什么？"
  t-stage: "根据鼻咽MRI，按{edition}，T分期是什么？"
  n-stage: "根据颈部MRI，按{edition}，N分期是什么？"
  stage-group: "根据MRI及远处分期检查，按{edition}，总分期是什么？"
  plan: "结合病变范围、EBV DNA及患者能否耐受顺铂，最佳的初始治疗是什么？"
  other-plan: "根据活检及其染色结果，下一步最佳处理是什么？"
  toxicity-grade: "根据最近的血液检查和复诊，目前最重的不良反应按CTCAE v5.0为几级？"
  toxicity-action: "根据最近的血液检查和复诊，应如何处理该不良反应？"
  response: "对比新的MRI与基线，按RECIST 1.1，总体疗效如何？"
  next-step: "根据最近的MRI和检查结果，随访的下一步是什么？"
open:
  workup: "现在应开具哪些检查，理由是什么？请说明哪些已知、待回报或未做。"
  diagnosis: "请给出诊断及依据，并说明哪些检查待回报或未做。"
  staging: "请按{edition}给出T、N、M及总分期和各自依据，并说明哪些检查待回报或未做。"
  treatment: "请推荐初始治疗，给出理由和注意事项，并说明哪些检查待回报或未做。"
  toxicity: "请指出目前的不良反应，按CTCAE v5.0分级，并说明处理方法及依据。"
  follow_up: "请对比既往影像评估目前病情，并说明下一步安排及依据。"
test:
  biopsy: 内镜下肿物活检及EBER检测
  mri: 鼻咽、颅底及颈部MRI
  ebv: 血浆EBV DNA定量
  bloods: 血常规、肝肾功能及LDH
  pet: 全身PET-CT
  ct_bone: 胸腹部CT加骨扫描
  neck_biopsy: 颈部开放手术活检
  markers: 血清CA 19-9及CA 125
  puncture: 腰椎穿刺及脑脊液细胞学
diagnosis:
  non_keratinising: 鼻咽非角化性癌
  keratinising: 角化性鳞状细胞癌
  nk_t_lymphoma: 结外NK/T细胞淋巴瘤
  b_lymphoma: 弥漫大B细胞淋巴瘤
  tuberculosis: 鼻咽结核
  hyperplasia: 良性腺样体增生
stage: {name: "{stage}期"}
plan:
  radiotherapy: 单纯调强放疗70 Gy，不加化疗
  concurrent: "放疗同期{platinum}，不加其他化疗"
  induction: "吉西他滨加{platinum}诱导后，放疗同期{platinum}"
  adjuvant: "放疗同期{platinum}后，{platinum}加氟尿嘧啶辅助"
  systemic: "吉西他滨、{platinum}加PD-1抑制剂，至多六周期"
  surgery: 首选鼻咽切除术加双侧颈淋巴结清扫术
given:
  radiotherapy: 放疗
  concurrent: "{platinum}同期放化疗"
  induction: "吉西他滨加{platinum}诱导化疗"
  adjuvant: "{platinum}同期放化疗"
  systemic: "吉西他滨、{platinum}加特瑞普利单抗"
  surgery: 手术
other_plan:
  haematology: 转科行淋巴瘤分期及治疗
  antituberculous: 开始规范抗结核药物治疗
  observe: 解释病情，仅予对症处理
  chemoradiotherapy: 按鼻咽癌开始同期放化疗
  surgery: 切除鼻咽并清扫颈淋巴结
grade: {"1": 1级, "2": 2级, "3": 3级, "4": 4级}
action:
  continue: 按计划继续治疗，予一般支持
  hold: 推迟化疗，恢复后按原剂量
  reduce: 推迟化疗，恢复后降低剂量
  transfuse: 输注红细胞并查找出血来源
  hydrate: 暂停顺铂，补液并复查肾功能
  antibiotics: 留取培养并立即静脉用抗生素
  opioids: 阿片类止痛及营养支持，继续放疗
  pause: 暂停放疗并收入院紧急救治
  abandon: 永久停止一切抗肿瘤治疗
response: {CR: 完全缓解, PR: 部分缓解, SD: 疾病稳定, PD: 疾病进展}
next_step:
  surveillance: 常规随访，并复查甲状腺功能
  biopsy_primary: 再分期并行鼻咽活检，以备挽救治疗
  biopsy_node: 再分期并穿刺颈淋巴结，以备颈清扫
  search: 行内镜及全身影像，查找隐匿复发
  maintenance: 继续以PD-1抑制剂维持治疗
  second_line: 现在改用二线全身治疗方案
  discharge: 结束随访，不再复诊、扫描或抽血
  reirradiate: 不再检查，立即再程放疗
