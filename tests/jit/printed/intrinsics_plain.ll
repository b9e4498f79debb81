define i32 @kernel(ptr %parameter1) #0 {
%v1 = load <16 x i16>, ptr %parameter1, align 1
%v2 = sext <16 x i16> %v1 to <16 x i32>
%v3 = mul <16 x i32> %v2, %v2
%v4 = add <16 x i32> %v3, splat (i32 16384)
%v5 = ashr <16 x i32> %v4, splat (i32 15)
%v6 = trunc <16 x i32> %v5 to <16 x i16>
%v7 = zext <16 x i16> %v6 to <16 x i32>
%v8 = and <16 x i32> %v7, splat (i32 32767)
%v9 = shl <16 x i32> %v8, splat (i32 13)
%v10 = bitcast <16 x i32> %v9 to <16 x float>
%v11 = fmul <16 x float> %v10, splat (float 0x46f0000000000000)
%v12 = bitcast <16 x float> %v11 to <16 x i32>
%v13 = icmp sgt <16 x i32> %v9, splat (i32 260046848)
%v14 = select <16 x i1> %v13, <16 x i32> splat (i32 2143289344), <16 x i32> splat (i32 2139095040)
%v15 = or <16 x i32> %v9, %v14
%v16 = icmp sge <16 x i32> %v9, splat (i32 260046848)
%v17 = select <16 x i1> %v16, <16 x i32> %v15, <16 x i32> %v12
%v18 = and <16 x i32> %v7, splat (i32 32768)
%v19 = shl <16 x i32> %v18, splat (i32 16)
%v20 = or <16 x i32> %v17, %v19
%v21 = bitcast <16 x i32> %v20 to <16 x float>
call void @llvm.masked.store(<16 x float> %v21, ptr %parameter1, <16 x i1> <i1 1, i1 1, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0>)
ret i32 0
v23:
unreachable
}
attributes #0 = { noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }
