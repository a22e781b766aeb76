# Illustrative prices, in no real currency and from no fee schedule. They only rank the tests
# plausibly. `synth orders=true` writes them into each patient as `cost`.
biopsy: 300
mri: 600
ebv: 100
bloods: 40
pet: 1500
ct_bone: 700
neck_biopsy: 900
markers: 60
puncture: 400
