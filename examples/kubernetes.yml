# Trains in eight shards, on a ReadWriteMany volume that holds sales/. When the Job is complete, run this there:
#
#   plabatch merge 'shards/*.parquet' --out models.parquet
apiVersion: batch/v1
kind: Job
metadata:
  name: plabatch
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  podFailurePolicy:
    rules:
      - action: FailJob # trying again would end the same way
        onExitCodes:
          operator: In
          values: [2, 3, 4]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/plabatch # your own image, with sh and plabatch
          workingDir: /data
          command:
            - sh
            - -c
            - >-
              mkdir -p shards &&
              exec plabatch train sales/ --label churned --by store --id customer
              --shard "$JOB_COMPLETION_INDEX/8" --out "shards/$JOB_COMPLETION_INDEX.parquet"
          resources:
            limits: # --workers and --memory follow these
              cpu: "4"
              memory: 8Gi
          volumeMounts:
            - name: data
              mountPath: /data
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: plabatch-data
