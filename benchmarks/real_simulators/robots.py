"""Jointed bodies, in MuJoCo."""

import numpy as np
from scipy import stats

from benchmarks.real_simulators.definition import about, around, problem


@problem(
    payload=(0, 3),
    shoulder_gain=stats.loguniform(100, 600),
    elbow_gain=stats.loguniform(50, 300),
    shoulder_torque=about(60, 0.1),
    elbow_torque=about(25, 0.1),
    lag=(0.03, 0.12),
    friction=around(1, 0.4),
    swing=(0.5, 1.5),
    bend=(0.3, 1.5),
)
def robot_arm(payload, lag, friction, swing, bend, **motor):
    """MuJoCo: the mean millimetres by which a gripper still misses, when its motors saturate."""
    import mujoco

    servos = "".join(
        f'<position joint="{joint}" kp="{motor[f"{joint}_gain"]}" '
        f'kv="{lag * motor[f"{joint}_gain"]}" '
        f'forcerange="{-motor[f"{joint}_torque"]} {motor[f"{joint}_torque"]}"/>'
        for joint in ("shoulder", "elbow")
    )
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
<option timestep="0.004" integrator="implicitfast"/>
<default><joint axis="0 -1 0" frictionloss="{friction}" armature="0.05"/></default>
<worldbody><body>
  <joint name="shoulder"/><geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.03" mass="3"/>
  <body pos="0.4 0 0">
    <joint name="elbow"/><geom type="capsule" fromto="0 0 0 0.35 0 0" size="0.03" mass="1.5"/>
    <geom pos="0.35 0 0" size="0.04" mass="{payload + 0.3}"/>
  </body>
</body></worldbody>
<actuator>{servos}</actuator></mujoco>""")
    state, misses = mujoco.MjData(model), []
    state.ctrl = swing, bend
    target = 0.4 * np.exp(1j * swing) + 0.35 * np.exp(1j * (swing + bend))
    for _ in range(40):
        mujoco.mj_step(model, state, 5)
        misses.append(abs(complex(*state.geom_xpos[2, ::2]) - target))
    return 1e3 * np.mean(misses[20:])
