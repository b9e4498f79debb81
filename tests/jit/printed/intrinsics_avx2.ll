define i32 @kernel(ptr %parameter1) #0 {
%v1 = load <16 x i16>, ptr %parameter1, align 1
%v2 = call <16 x i16> @llvm.x86.avx2.pmul.hr.sw(<16 x i16> %v1, <16 x i16> %v1)
%v3.0 = bitcast <16 x i16> %v2 to <16 x half>
%v3 = fpext <16 x half> %v3.0 to <16 x float>
call void @llvm.masked.store(<16 x float> %v3, ptr %parameter1, <16 x i1> <i1 1, i1 1, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0>)
ret i32 0
v5:
unreachable
}
attributes #0 = { noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }
