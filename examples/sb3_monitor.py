"""Your own Stable-Baselines3 run, with longtask's hazard curve and report.

python examples/sb3_monitor.py [STEPS]
longtask eval --env CartPole-v1 --success survived --agent cartpole.zip
"""

import sys

from stable_baselines3 import PPO

from longtask.train import Monitor, MonitorCallback

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 30_000
monitor = Monitor("CartPole-v1", "runs/cartpole", success="survived", episodes=32)
model = PPO("MlpPolicy", "CartPole-v1", n_steps=512, n_epochs=4, seed=0)
model.learn(steps, callback=MonitorCallback(monitor, every=4096)).save("cartpole.zip")
