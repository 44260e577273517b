from kubebus.main import main

main()
