_target_: carepath.arms.controls.record.AllOrdered
