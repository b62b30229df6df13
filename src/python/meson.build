# As pure Python, the package gets a wheel that is tagged for the platform, but for no one Python.
python = import('python').find_installation(pure: true)

install_subdir('harmonium',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: '__pycache__',
)
