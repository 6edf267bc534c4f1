-- A task is a coroutine, so that a command which waits for the server or the user reads as straight-line code.
local M = {}

local RETRY_MS = 40
local backlog = {}

---Windows and text are locked in the command-line window, and while a completion or an expression mapping waits.
local function run_oldest()
  if not pcall(vim.api.nvim_set_current_win, 0) then return vim.defer_fn(run_oldest, RETRY_MS) end
  table.remove(backlog, 1)()
end

---Like `vim.schedule`, but also waits out a lock. Jobs keep their order.
function M.schedule(job)
  table.insert(backlog, job)
  vim.schedule(run_oldest)
end

local function step(task, ...)
  local ok, problem = coroutine.resume(task, ...)
  if not ok then error(debug.traceback(task, problem), 0) end
end

function M.run(job, ...) step(coroutine.create(job), ...) end

---Ends the running task: nothing will resume it.
---@return any
function M.stop() return coroutine.yield() end

---Waits until the function given to `start` is called, and returns its arguments.
---@param start fun(resume: fun(result?: any, failure?: any))
function M.wait(start)
  local task = coroutine.running()
  start(function(result, failure)
    M.schedule(function() step(task, result, failure) end)
  end)
  return coroutine.yield()
end

---Waits for the jobs that are already scheduled, and for any lock to lift.
function M.pause()
  M.wait(function(resume) resume() end)
end

---Dismissing the list ends the task.
---@param describe fun(item: any): string
---@return any item
function M.select(items, prompt, describe)
  local options = { prompt = prompt, format_item = function(item) return (describe(item):gsub("%c+", " ")) end }
  return M.wait(function(resume) vim.ui.select(items, options, resume) end) or M.stop()
end

---Any answer but `action` ends the task.
function M.confirm(question, action) return M.select({ "Cancel", action }, question, tostring) == action or M.stop() end

---Returns `given` unless it is empty, and else asks. Dismissing the question ends the task.
function M.input(prompt, given)
  if given and given ~= "" then return given end
  return M.wait(function(resume) vim.ui.input({ prompt = prompt }, resume) end) or M.stop()
end

return M
