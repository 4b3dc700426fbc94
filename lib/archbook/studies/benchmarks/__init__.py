"""Do these models differ on these problems?"""
