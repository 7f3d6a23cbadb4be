PATH=/opt/dozekube/bin:$PATH
