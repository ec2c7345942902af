"""Other libraries' GPs as SBC methods, to run and to copy. gpbench itself needs neither GPy nor GPyTorch."""
