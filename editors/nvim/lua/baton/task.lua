-- A task is a coroutine, so that a command which waits for the server or the user reads as straight-line code.
local M = {}

local RETRY_MS = 40
local backlog = {} ---@type function[]

---Windows and text are locked in the command-line window, and while an expression mapping waits.
local function is_locked()
	return not pcall(vim.api.nvim_set_current_win, 0)
end

local function run_oldest()
	if is_locked() then
		vim.defer_fn(run_oldest, RETRY_MS)
	else
		table.remove(backlog, 1)()
	end
end

---Like `vim.schedule`, but it also waits out a lock. Jobs keep their order.
---@param job function
function M.schedule(job)
	table.insert(backlog, job)
	vim.schedule(run_oldest)
end

---@param task thread
local function step(task, ...)
	local ok, problem = coroutine.resume(task, ...)
	if not ok then
		error(debug.traceback(task, problem), 0)
	end
end

---Starts `job` as a task, with the other arguments.
---@param job function
function M.run(job, ...)
	step(coroutine.create(job), ...)
end

---Ends the running task: nothing will resume it.
---@return any
function M.stop()
	return coroutine.yield()
end

---Waits until the function given to `start` is called, and returns its arguments.
---@param start fun(resume: fun(result?: any, failure?: any))
---@return any result
---@return any failure
function M.wait(start)
	local task = coroutine.running()
	start(function(result, failure)
		M.schedule(function()
			step(task, result, failure)
		end)
	end)
	return coroutine.yield()
end

---Waits until `wake` is called with the same list.
---@param waiters function[]
function M.wait_in(waiters)
	M.wait(function(resume)
		table.insert(waiters, resume)
	end)
end

---@param waiters function[]
function M.wake(waiters)
	while waiters[1] do
		table.remove(waiters, 1)()
	end
end

---Waits for the jobs that are already scheduled, and for any lock to lift.
function M.pause()
	M.wait(function(resume)
		resume()
	end)
end

return M
