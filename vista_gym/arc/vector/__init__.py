"""What `gym.make_vec` makes of the ARC ids: many envs, in this process or in a few workers."""
