"""The 3D views. Only `worker` imports trimesh, pyrender and GL, and it runs in a process of its own."""
