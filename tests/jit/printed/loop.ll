define i32 @kernel(ptr %parameter1, i32 %parameter2) #0 {
%var3 = alloca i32
store i32 0, ptr %var3
%v2 = icmp slt i32 0, %parameter2
%v4 = xor i1 %v2, 1
br i1 %v4, label %end6, label %v5
v5:
%v6 = mul i32 %parameter2, 3
%v7 = sitofp i32 %v6 to float
br label %start9
start9:
%v9 = load i32, ptr %var3
%v10 = mul i32 %v9, 4
%v11 = getelementptr i8, ptr %parameter1, i32 %v10
%v12 = load <16 x float>, ptr %v11, align 1
%v13 = fmul <16 x float> %v12, %v12
%v14 = fmul <16 x float> %v13, splat (float 0x3fd0000000000000)
%v15 = fadd <16 x float> %v14, %v13
%v16.0 = insertelement <16 x float> poison, float %v7, i32 0
%v16 = shufflevector <16 x float> %v16.0, <16 x float> poison, <16 x i32> zeroinitializer
%v17 = fadd <16 x float> %v15, %v16
store <16 x float> %v17, ptr %v11, align 1
%v19 = add i32 %v9, 16
store i32 %v19, ptr %var3
%v21 = icmp sge i32 %v19, %parameter2
br i1 %v21, label %end9, label %v22
v22:
br i1 1, label %start9, label %after9
after9:
br label %end9
end9:
br label %end6
end6:
ret i32 0
v25:
unreachable
}
attributes #0 = { noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }
