<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <Queue-List>
      <name>all.q@localhost</name>
      <qtype>BIP</qtype>
      <slots_used>12</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>32</slots_total>
      <load_avg>1.70019</load_avg>
      <arch>lx-amd64</arch>
      <resource name="load_avg" type="hl">1.700195</resource>
      <resource name="mem_total" type="hl">23.538G</resource>
      <resource name="mem_used" type="hl">1.988G</resource>
      <resource name="slots" type="qc">20</resource>
      <resource name="h_rt" type="qf">infinity</resource>
      <job_list state="running">
        <JB_job_number>2</JB_job_number>
        <JAT_prio>1.00000</JAT_prio>
        <JB_name>idle</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:15</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>3</JB_job_number>
        <JAT_prio>0.76010</JAT_prio>
        <JB_name>mem200</JB_name>
        <JB_owner>geuser1</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:15</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>9</JB_job_number>
        <JAT_prio>0.76010</JAT_prio>
        <JB_name>array</JB_name>
        <JB_owner>geuser1</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:18</JAT_start_time>
        <slots>1</slots>
        <tasks>5</tasks>
      </job_list>
      <job_list state="running">
        <JB_job_number>9</JB_job_number>
        <JAT_prio>0.76010</JAT_prio>
        <JB_name>array</JB_name>
        <JB_owner>geuser1</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:19</JAT_start_time>
        <slots>1</slots>
        <tasks>7</tasks>
      </job_list>
      <job_list state="running">
        <JB_job_number>10</JB_job_number>
        <JAT_prio>0.72519</JAT_prio>
        <JB_name>suspended</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>s</state>
        <JAT_start_time>2026-12-31T09:30:16</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>12</JB_job_number>
        <JAT_prio>0.84076</JAT_prio>
        <JB_name>rescheduled</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>Rr</state>
        <JAT_start_time>2026-12-31T09:30:22</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>13</JB_job_number>
        <JAT_prio>0.84502</JAT_prio>
        <JB_name>parallel</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:16</JAT_start_time>
        <slots>2</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>14</JB_job_number>
        <JAT_prio>0.76435</JAT_prio>
        <JB_name>licensed</JB_name>
        <JB_owner>geuser1</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:16</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>20</JB_job_number>
        <JAT_prio>0.76010</JAT_prio>
        <JB_name>a%lt;b&gt;&amp;&quot;c&quot;|d;e,f=g</JB_name>
        <JB_owner>geuser1</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:18</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>21</JB_job_number>
        <JAT_prio>0.84076</JAT_prio>
        <JB_name>it&apos;s-odd</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:18</JAT_start_time>
        <slots>1</slots>
      </job_list>
      <job_list state="running">
        <JB_job_number>22</JB_job_number>
        <JAT_prio>0.84076</JAT_prio>
        <JB_name>rawbytes</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-31T09:30:18</JAT_start_time>
        <slots>1</slots>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>paused.q@localhost</name>
      <qtype>BI</qtype>
      <slots_used>1</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>1</slots_total>
      <load_avg>1.70019</load_avg>
      <arch>lx-amd64</arch>
      <state>s</state>
      <resource name="load_avg" type="hl">1.700195</resource>
      <resource name="mem_total" type="hl">23.538G</resource>
      <resource name="mem_used" type="hl">1.988G</resource>
      <resource name="slots" type="qc">0</resource>
      <resource name="h_rt" type="qf">infinity</resource>
      <job_list state="running">
        <JB_job_number>18</JB_job_number>
        <JAT_prio>0.76010</JAT_prio>
        <JB_name>queuepaused</JB_name>
        <JB_owner>geuser1</JB_owner>
        <state>S</state>
        <JAT_start_time>2026-12-31T09:30:18</JAT_start_time>
        <slots>1</slots>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>threshold.q@localhost</name>
      <qtype>BI</qtype>
      <slots_used>1</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>1.70019</load_avg>
      <arch>lx-amd64</arch>
      <state>A</state>
      <suspend-alarm-reason>alarm hl:np_load_avg=0.850097 suspend-threshold=0</suspend-alarm-reason>
      <resource name="load_avg" type="hl">1.700195</resource>
      <resource name="mem_total" type="hl">23.538G</resource>
      <resource name="mem_used" type="hl">1.988G</resource>
      <resource name="slots" type="qc">1</resource>
      <resource name="h_rt" type="qf">infinity</resource>
      <job_list state="running">
        <JB_job_number>19</JB_job_number>
        <JAT_prio>0.50000</JAT_prio>
        <JB_name>threshold</JB_name>
        <JB_owner>geuser2</JB_owner>
        <state>T</state>
        <JAT_start_time>2026-12-31T09:30:18</JAT_start_time>
        <slots>1</slots>
      </job_list>
    </Queue-List>
  </queue_info>
  <job_info>
  </job_info>
</job_info>
