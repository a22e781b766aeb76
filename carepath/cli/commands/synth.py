"""Write a cohort of synthetic patients whose stage shows only in their scans.

    carepath synth patients=100 seed=1 out=cohorts/a

patients=20  seed=0  out=cohorts/synthetic  workers=(every core)
handover=false   DICOM, reports and a spreadsheet with faults, for carepath import
twins=false      pairs with the same text and different scans
rubrics=false    an open question with criteria in every phase
orders=false     tests exist only if the model orders them, at illustrative prices
noise=0          routine and misleading notes per patient, up to 1000
language=mixed   en or zh          wording=mixed   tune or heldout
edition=mixed    8 or 9            rules=DIR       your own rule tables
corpus=DIR       also write the rule tables there, as guidelines to retrieve
scans=true       false writes the reports in place of the scans
format=nifti     or dicom          sequences=[t1,t2,t1c]
matrix=256       depth=16          slices=8        the slices that must show the answer
"""

import argparse

from carepath.cli import DONE, add_settings

arguments = add_settings


def main(args: argparse.Namespace) -> int:
    import os
    import shlex

    from carepath._util.console import show
    from carepath._util.progress import progress
    from carepath._util.wording import count
    from carepath.config.compose import parse_words
    from carepath.synth.cohort import write_cohort
    from carepath.synth.recipe import Recipe

    recipe = Recipe.build(parse_words(args.settings))
    with progress("patients", recipe.patients) as advance:
        for _ in write_cohort(recipe):
            advance()
    words = ["carepath", "run", "cohort=folder", f"cohort.path={recipe.out}"]
    if recipe.handover:
        words = ["carepath", "import", os.path.relpath(recipe.out), "out=cohort"]
    elif recipe.scans and recipe.slices != Recipe.model_fields["slices"].default:
        words.append(f"slices={recipe.slices}")
    verb = "Import" if recipe.handover else "Play"
    show(f"Wrote {count(recipe.patients, 'synthetic patient')}. {verb} them with:")
    show(f"  {shlex.join(words)}")
    return DONE
